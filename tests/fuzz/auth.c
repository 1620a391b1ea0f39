/* The parts of an input are a password file, a file of keys, and then a token's header, claims and
 * signature. Those three are tried as they are, and in base64url. */
#include "base/clock.h"
#include "base/memory.h"
#include "base/strings/base64.h"
#include "server/auth/htpasswd.h"
#include "server/auth/key_set.h"
#include "tests/fuzz/files.h"
#include "tests/fuzz/target.h"

/* It checks no password, since the file says how long a hash takes. */
static void read_passwords(struct slice text)
{
    files_offer("/etc/weft/users", text);
    DIAGNOSTICS(diagnostics);
    AT_EXIT(route_files_release) struct route_files files = {0};
    struct htpasswd *users = route_files_load(&files, NULL, &htpasswd_file, "/etc/weft/users",
                                              (struct position){.source = "fuzz"}, &diagnostics);
    check_mistakes(&diagnostics);
    REQUIRE(!users == (diagnostics.error_count > 0));
    REQUIRE(!users || !htpasswd_remembers(&(struct login){users, "ada", ""}));
}

/* NULL if the text is neither a JWKS nor PEM. */
static struct key_set *read_keys(struct slice text)
{
    struct key_set *keys = NULL;
    struct key_fault fault;
    if (key_set_parse_jwks(&keys, text, &fault) == 0)
        return keys;
    REQUIRE(!keys && fault.offset <= text.size);
    if (key_set_parse_pem(&keys, text, &fault) < 0)
        REQUIRE(!keys && fault.offset <= text.size);
    return keys;
}

/* A fault goes between the quotes of a WWW-Authenticate header. */
static bool is_quotable(const char *fault)
{
    return is_printable(slice_of(fault), "") && !strpbrk(fault, "\"\\");
}

static void check_token(struct slice text, struct key_set *keys, struct arena *arena)
{
    struct token token;
    const char *fault = NULL, *audience = "shop";
    if (token_parse(&token, text, arena, &fault) < 0) {
        REQUIRE(fault && is_quotable(fault));
        return;
    }
    /* The signature covers all that comes before it. */
    const char *last_dot = memrchr(text.data, '.', text.size);
    REQUIRE(last_dot && token.signed_part.data == text.data);
    REQUIRE(token.signature.size == 0 || token.signed_part.size == (size_t)(last_dot - text.data));

    struct jwt_config config = {.issuer = "sso", .audiences = {&audience, 1}};
    fault = token_claims_fault(&token, &config, 1000 * SECOND);
    REQUIRE(!fault || is_quotable(fault));
    struct slice claim;
    REQUIRE(token_read_claim(&token, SLICE("realm.roles"), arena, &claim) == 0 && claim.data);
    if (keys) {
        int result = key_set_verify(keys, &token);
        REQUIRE(result == -EACCES || result == -ENOKEY || (result == 0 && token.signature.size));
        REQUIRE(key_set_verify(keys, &token) == result);
    }
}

static struct slice encode(struct slice bytes, struct arena *arena)
{
    char *text = must(arena_allocate(arena, BASE64_SIZE(bytes.size) + 1));
    return (struct slice){text, (size_t)(base64_put(text, bytes, BASE64_URL) - text)};
}

void fuzz_auth(struct slice input)
{
    read_passwords(take_part(&input));
    struct key_set *keys = read_keys(take_part(&input));
    struct slice header = take_part(&input), claims = take_part(&input), dot = SLICE(".");
    AT_EXIT(arena_release) struct arena arena = {0};
    check_token(ARENA_JOIN(&arena, header, dot, claims, dot, input), keys, &arena);
    check_token(ARENA_JOIN(&arena, encode(header, &arena), dot, encode(claims, &arena), dot,
                           encode(input, &arena)),
                keys, &arena);
    key_set_release(keys);
}
