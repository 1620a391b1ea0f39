#include "server/acme/jws.h"

#include "base/strings/base64.h"
#include "tls/digest.h"

json_t *jws_encode(struct slice bytes)
{
    TEXT(text);
    text_add_base64(&text, bytes, BASE64_URL);
    return text.failed ? NULL : json_stringn(text.data ?: "", text.size);
}

static int add_piece(const char *data, size_t size, void *text)
{
    text_add(text, (struct slice){data, size});
    return 0;
}

bool jws_write_json(const json_t *value, struct text *into)
{
    return value &&
           json_dump_callback(value, add_piece, into, JSON_COMPACT | JSON_SORT_KEYS) == 0 &&
           !into->failed;
}

json_t *jws_public_key(const struct private_key *key)
{
    char point[2 * P256_SIZE];
    if (!private_key_point(key, point))
        return NULL;
    return json_pack("{s:s, s:s, s:o, s:o}", "kty", "EC", "crv", "P-256", "x",
                     jws_encode((struct slice){point, P256_SIZE}), "y",
                     jws_encode((struct slice){point + P256_SIZE, P256_SIZE}));
}

bool jws_write_thumbprint(const struct private_key *key, struct text *into)
{
    json_auto_t *public_key = jws_public_key(key);
    TEXT(canonical);
    char digest[SHA256_SIZE];
    if (!jws_write_json(public_key, &canonical) || !digest_sha256(text_slice(&canonical), digest))
        return false;
    text_add_base64(into, (struct slice){digest, sizeof digest}, BASE64_URL);
    return !into->failed;
}

static bool add_encoded(struct text *into, const json_t *value)
{
    TEXT(json);
    if (!jws_write_json(value, &json))
        return false;
    text_add_base64(into, text_slice(&json), BASE64_URL);
    return true;
}

static bool write_signing_input(const json_t *header, const json_t *payload, struct text *into)
{
    bool has_header = add_encoded(into, header);
    text_add(into, SLICE("."));
    return has_header && (!payload || add_encoded(into, payload)) && !into->failed;
}

static json_t *assemble(const struct text *input, struct slice signature)
{
    const char *dot = strchr(input->data, '.');
    return json_pack("{s:s%, s:s, s:o}", "protected", input->data, (size_t)(dot - input->data),
                     "payload", dot + 1, "signature", jws_encode(signature));
}

json_t *jws_sign(const json_t *header, const json_t *payload, const struct private_key *key)
{
    TEXT(input);
    char signature[2 * P256_SIZE];
    if (!write_signing_input(header, payload, &input) ||
        !private_key_sign(key, text_slice(&input), signature))
        return NULL;
    return assemble(&input, (struct slice){signature, sizeof signature});
}

json_t *jws_sign_with_secret(const json_t *header, const json_t *payload, struct slice secret)
{
    TEXT(input);
    char signature[SHA256_SIZE];
    if (!write_signing_input(header, payload, &input) ||
        !digest_hmac_sha256(secret, text_slice(&input), signature))
        return NULL;
    return assemble(&input, (struct slice){signature, sizeof signature});
}
