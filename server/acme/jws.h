/* JSON Web Signatures in the flattened form that ACME uses (RFC 7515, RFC 8555 6.2). When memory is
 * out, a result is NULL or false. Arguments of JSON stay the caller's, and so does their failure:
 * a NULL header gives NULL. */
#pragma once

#include "tls/private_key.h"

#include <jansson.h>

/* The public half of a key, as a JWK. */
json_t *jws_public_key(const struct private_key *key);

/* Adds the key's thumbprint (RFC 7638). */
MUST_CHECK bool jws_write_thumbprint(const struct private_key *key, struct text *into);

/* With ES256, and with HS256. A NULL payload is the empty one of a POST-as-GET. */
json_t *jws_sign(const json_t *header, const json_t *payload, const struct private_key *key);
json_t *jws_sign_with_secret(const json_t *header, const json_t *payload, struct slice secret);

/* The bytes as a string in base64url. */
json_t *jws_encode(struct slice bytes);

/* Adds compact JSON, with sorted keys. */
MUST_CHECK bool jws_write_json(const json_t *value, struct text *into);
