#include "server/auth/token.h"

#include "base/clock.h"

#include <stdlib.h>

/* There is no `none`, and no HMAC, for which a public key could be passed off as the secret. */
static const struct {
    const char *name;
    struct signature_algorithm algorithm;
} algorithms[] = {
    {"RS256", {SIGNATURE_RSA_PKCS1, 256}}, {"RS384", {SIGNATURE_RSA_PKCS1, 384}},
    {"RS512", {SIGNATURE_RSA_PKCS1, 512}}, {"PS256", {SIGNATURE_RSA_PSS, 256}},
    {"PS384", {SIGNATURE_RSA_PSS, 384}},   {"PS512", {SIGNATURE_RSA_PSS, 512}},
    {"ES256", {SIGNATURE_ECDSA, 256}},     {"ES384", {SIGNATURE_ECDSA, 384}},
    {"ES512", {SIGNATURE_ECDSA, 512}},     {"EdDSA", {SIGNATURE_EDDSA, 0}},
};

static int decode_object(struct slice part, struct arena *arena, yyjson_val **object)
{
    struct slice json;
    TRY(jose_decode(part, arena, &json));
    return jose_parse(json, arena, object, NULL);
}

/* Padding is refused, so that it cannot make a second spelling of a token. */
static int decode_parts(struct token *token, struct arena *arena, yyjson_val **header)
{
    struct slice rest = token->text;
    if (rest.size == 0 || memchr(rest.data, '=', rest.size))
        return -EINVAL;
    struct slice first = slice_split(&rest, '.'), second = slice_split(&rest, '.');
    token->signed_part = slice_first(token->text, first.size + 1 + second.size);
    TRY(decode_object(first, arena, header));
    TRY(decode_object(second, arena, &token->claims));
    return jose_decode(rest, arena, &token->signature);
}

/* The keys that a header may offer or point to, as in `jwk` and `jku`, are never used. */
static const char *read_header(struct token *token, yyjson_val *header)
{
    if (jose_member(header, SLICE("crit")))
        return "The token needs an extension that weft does not have";
    token->key_id = jose_string(header, SLICE("kid"));
    if (!token->key_id.data && jose_member(header, SLICE("kid")))
        return "The token's kid is not text";
    token->algorithm_name = jose_string(header, SLICE("alg"));
    for (size_t i = 0; i < COUNT_OF(algorithms); i++) {
        if (slice_equals(token->algorithm_name, slice_of(algorithms[i].name))) {
            token->algorithm = algorithms[i].algorithm;
            return NULL;
        }
    }
    return "The token's algorithm is not accepted";
}

int token_parse(struct token *token, struct slice text, struct arena *arena, const char **fault)
{
    *token = (struct token){.text = text};
    if (text.size > TOKEN_LIMIT) {
        *fault = "The token is larger than 16 KiB";
        return -EACCES;
    }
    yyjson_val *header;
    int result = decode_parts(token, arena, &header);
    if (result == -ENOMEM)
        return result;
    *fault = result < 0 ? "The token is malformed" : read_header(token, header);
    return *fault ? -EACCES : 0;
}

static const char *check_times(yyjson_val *claims, double now, double leeway)
{
    yyjson_val *end = jose_member(claims, SLICE("exp")), *start = jose_member(claims, SLICE("nbf"));
    if ((end && !yyjson_is_raw(end)) || (start && !yyjson_is_raw(start)))
        return "The token's exp or nbf is not a number";
    if (end && now - leeway >= strtod(yyjson_get_raw(end), NULL))
        return "The token has expired";
    if (start && now + leeway < strtod(yyjson_get_raw(start), NULL))
        return "The token is not valid yet";
    return NULL;
}

static bool has_audience(yyjson_val *claims, const struct jwt_config *config)
{
    yyjson_val *audience = jose_member(claims, SLICE("aud"));
    for (size_t i = 0; i < config->audiences.count; i++)
        if (jose_has(audience, config->audiences.items[i]))
            return true;
    return config->audiences.count == 0;
}

const char *token_claims_fault(const struct token *token, const struct jwt_config *config,
                               uint64_t now_ns)
{
    if (config->issuer &&
        !yyjson_equals_str(jose_member(token->claims, SLICE("iss")), config->issuer))
        return "The token is from another issuer";
    if (!has_audience(token->claims, config))
        return "The token is for another audience";
    return check_times(token->claims, (double)now_ns / SECOND, (double)config->leeway_ns / SECOND);
}

int token_read_claim(const struct token *token, struct slice name, struct arena *arena,
                     struct slice *value)
{
    yyjson_val *object = token->claims, *claim;
    while (!(claim = jose_member(object, name)) && object && name.size > 0)
        object = jose_member(object, slice_split(&name, '.'));
    return jose_text(claim, arena, value);
}
