/* The public keys of an issuer, and the memory of the tokens that they have verified. A set never
 * changes its keys. It is counted, and any thread may use it. */
#pragma once

#include "server/auth/token.h"

enum { KEY_LIMIT = 256 };

#define USABLE_KEYS "RSA of 2048 to 8192 bits, P-256, P-384, P-521, Ed25519 or Ed448"

struct key_set;

struct key_fault {
    struct problem problem;
    size_t offset;         /* in the text; 0 if it concerns the whole */
    size_t unusable_count; /* keys for signatures that were left out; also after a success */
};

/* A JWKS (RFC 7517) or one JWK. Keys that are not for signatures, or of an unknown kind, are left
 * out. Returns 0 if one or more remain, or else a negative code with the reason in `fault`. */
MUST_CHECK int key_set_parse_jwks(struct key_set **set, struct slice json, struct key_fault *fault);

/* The same for PEM blocks, of which none may be left out. */
MUST_CHECK int key_set_parse_pem(struct key_set **set, struct slice pem, struct key_fault *fault);

/* Both allow NULL. */
struct key_set *key_set_share(struct key_set *set);
void key_set_release(struct key_set *set);

/* Checks the token's signature, and not its claims. It lets the worker's other work go first, so it
 * may park. Returns 0, -EACCES, -ENOKEY if the key may be one that the set does not have, or what
 * cut the wait short. */
MUST_CHECK int key_set_verify(struct key_set *set, const struct token *token);
