#include "server/auth/key_set.h"

#include "base/hash/siphash.h"
#include "base/memory.h"
#include "base/strings/base64.h"
#include "base/strings/encoding.h"
#include "sched/fiber.h"

#include <stdatomic.h>

enum { REMEMBERED_TOKENS = 4096 };

struct key {
    struct public_key *key;
    struct slice id, algorithm_name; /* empty for any */
};

struct key_set {
    atomic_uint holders;
    struct arena arena;
    size_t count;
    struct key keys[KEY_LIMIT];

    /* A direct-mapped cache: one keyed hash of a token chooses the place for another. */
    struct {
        struct siphash_key place, tag;
    } secrets;
    CACHE_ALIGNED _Atomic uint64_t verified[REMEMBERED_TOKENS];
};

struct key_set *key_set_share(struct key_set *set)
{
    if (set)
        set->holders++;
    return set;
}

void key_set_release(struct key_set *set)
{
    if (!set || --set->holders > 0)
        return;
    for (size_t i = 0; i < set->count; i++)
        public_key_free(set->keys[i].key);
    arena_release(&set->arena);
    free(set);
}

static int add_key(struct key_set *set, struct key key, struct key_fault *fault)
{
    if (set->count == KEY_LIMIT) {
        public_key_free(key.key);
        return problem_set(&fault->problem, -EINVAL, "it has more than %d keys", KEY_LIMIT);
    }
    set->keys[set->count++] = key;
    return 0;
}

static bool read_number(yyjson_val *jwk, const char *name, struct arena *arena, struct slice *bytes)
{
    struct slice text = jose_string(jwk, slice_of(name));
    char *storage = text.size > 0 ? arena_allocate(arena, text.size) : NULL;
    /* RFC 7518 asks for the first, but some issuers write the second. */
    return storage && (base64_decode(text, BASE64_URL, storage, bytes) ||
                       base64_decode(text, BASE64_STANDARD, storage, bytes));
}

static struct public_key *make_key(yyjson_val *jwk, struct arena *arena)
{
    struct slice type = jose_string(jwk, SLICE("kty")), first, second;
    const char *curve = jose_string(jwk, SLICE("crv")).data;
    if (slice_equals(type, SLICE("RSA")))
        return read_number(jwk, "n", arena, &first) && read_number(jwk, "e", arena, &second)
                   ? public_key_from_rsa(first, second)
                   : NULL;
    if (!curve || !read_number(jwk, "x", arena, &first))
        return NULL;
    if (slice_equals(type, SLICE("EC")) && read_number(jwk, "y", arena, &second))
        return public_key_from_point(curve, first, second);
    return slice_equals(type, SLICE("OKP")) ? public_key_from_edwards(curve, first) : NULL;
}

static int add_jwk(struct key_set *set, yyjson_val *jwk, struct key_fault *fault)
{
    yyjson_val *use = jose_member(jwk, SLICE("use"));
    yyjson_val *operations = jose_member(jwk, SLICE("key_ops"));
    if ((use && !jose_has(use, "sig")) || (operations && !jose_has(operations, "verify")))
        return 0;
    struct key key = {make_key(jwk, &set->arena), jose_string(jwk, SLICE("kid")),
                      jose_string(jwk, SLICE("alg"))};
    if (key.key)
        return add_key(set, key, fault);
    if (jose_member(jwk, SLICE("kty")))
        fault->unusable_count++;
    return 0;
}

static int add_jwks(struct key_set *set, struct slice json, struct key_fault *fault)
{
    if (slice_starts_with(json, UTF8_MARK))
        json = slice_after(json, UTF8_MARK.size);
    yyjson_val *root;
    int result = jose_parse(json, &set->arena, &root, &fault->offset);
    if (result < 0)
        return problem_set(&fault->problem, result, "%s",
                           result == -ENOMEM ? error_text(result) : "it is not a JSON object");
    if (jose_member(root, SLICE("jwks_uri")))
        return problem_set(&fault->problem, -EINVAL,
                           "it is an OpenID configuration; the keys are at its jwks_uri");
    TRY(add_jwk(set, root, fault));
    yyjson_arr_iter jwks = yyjson_arr_iter_with(jose_member(root, SLICE("keys")));
    for (yyjson_val *jwk; (jwk = yyjson_arr_iter_next(&jwks));)
        TRY(add_jwk(set, jwk, fault));
    return 0;
}

/* From the first `mark` on; empty if there is none. */
static struct slice from_mark(struct slice text, const char *mark)
{
    const char *found = text.size ? memmem(text.data, text.size, mark, strlen(mark)) : NULL;
    return slice_after(text, found ? (size_t)(found - text.data) : text.size);
}

/* A pasted key may have been indented, or have lost its line ends to spaces or to a written \n. */
static struct public_key *make_pasted_key(struct slice block)
{
    struct slice end = from_mark(block, "-----END ");
    size_t dashes = strlen("-----");
    struct slice body = slice_after(from_mark(slice_after(block, dashes), "-----"), dashes);
    if (end.size == 0 || body.size <= end.size)
        return NULL;
    struct slice start = slice_first(block, block.size - body.size);
    TEXT(tidy);
    text_format(&tidy, "%.*s\n", SLICE_FORMAT(start));
    for (size_t i = 0; i < body.size - end.size; i++) {
        if (body.data[i] == '\\')
            i++;
        else if (!strchr(" \t\r\n", body.data[i]))
            text_add(&tidy, (struct slice){body.data + i, 1});
    }
    struct slice label = slice_after(start, strlen("-----BEGIN "));
    text_format(&tidy, "\n-----END %.*s\n", SLICE_FORMAT(label));
    return tidy.failed ? NULL : public_key_from_pem(text_slice(&tidy));
}

static int add_pem(struct key_set *set, struct slice text, struct key_fault *fault)
{
    for (struct slice pem = from_mark(text, "-----BEGIN "); pem.size > 0;) {
        fault->offset = text.size - pem.size;
        struct slice rest = from_mark(slice_after(pem, 1), "-----BEGIN ");
        struct slice block = slice_first(pem, pem.size - rest.size);
        if (from_mark(block, "PRIVATE KEY-----").size > 0)
            return problem_set(
                &fault->problem, -EINVAL,
                "it holds a private key; openssl pkey -pubout writes the public one");
        struct key key = {.key = make_pasted_key(block)};
        if (!key.key)
            return problem_set(&fault->problem, -EINVAL,
                               "key %zu is damaged, or is not " USABLE_KEYS, set->count + 1);
        TRY(add_key(set, key, fault));
        pem = rest;
    }
    return 0;
}

static int parse(struct key_set **into, struct slice text, struct key_fault *fault,
                 int (*add_keys)(struct key_set *set, struct slice text, struct key_fault *fault))
{
    fault->offset = fault->unusable_count = 0;
    struct key_set *set = memory_exclusive(sizeof *set);
    if (!set)
        return problem_set(&fault->problem, -ENOMEM, "%s", error_text(-ENOMEM));
    set->holders = 1;
    arc4random_buf(&set->secrets, sizeof set->secrets);
    int result = add_keys(set, text, fault);
    if (result == 0 && set->count == 0)
        result = problem_set(&fault->problem, -EINVAL,
                             "it has no public key for signatures: " USABLE_KEYS);
    if (result == 0)
        *into = set;
    else
        key_set_release(set);
    return result;
}

int key_set_parse_jwks(struct key_set **set, struct slice json, struct key_fault *fault)
{
    return parse(set, json, fault, add_jwks);
}

int key_set_parse_pem(struct key_set **set, struct slice pem, struct key_fault *fault)
{
    return parse(set, pem, fault, add_pem);
}

static bool agree(struct slice a, struct slice b)
{
    return a.size == 0 || b.size == 0 || slice_equals(a, b);
}

static int try_keys(const struct key_set *set, const struct token *token)
{
    int result = -ENOKEY;
    for (const struct key *key = set->keys; key < set->keys + set->count; key++) {
        if (!agree(key->id, token->key_id))
            continue;
        if (key->id.size > 0 && token->key_id.size > 0)
            result = -EACCES;
        if (!agree(key->algorithm_name, token->algorithm_name) ||
            !public_key_suits(key->key, token->algorithm))
            continue;
        TRY(fiber_yield_low_priority());
        if (public_key_verify(key->key, token->algorithm, token->signed_part, token->signature))
            return 0;
    }
    return result;
}

int key_set_verify(struct key_set *set, const struct token *token)
{
    _Atomic uint64_t *place =
        &set->verified[siphash(set->secrets.place, token->signature) % REMEMBERED_TOKENS];
    uint64_t tag = siphash(set->secrets.tag, token->text) | 1;
    if (*place == tag)
        return 0;
    TRY(try_keys(set, token));
    *place = tag;
    return 0;
}
