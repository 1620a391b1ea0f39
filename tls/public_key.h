/* Public keys, and the signatures of JWS (RFC 7518 and 8037). Any thread may use a key. */
#pragma once

#include "base/slice.h"

struct public_key;

enum signature_scheme { SIGNATURE_RSA_PKCS1, SIGNATURE_RSA_PSS, SIGNATURE_ECDSA, SIGNATURE_EDDSA };

struct signature_algorithm {
    enum signature_scheme scheme;
    unsigned hash_bits; /* 256, 384 or 512, which for ECDSA fixes the curve too; 0 for EdDSA */
};

/* These take big-endian numbers. They give NULL for what is no key, for a key that suits no
 * algorithm, such as RSA outside 2048 to 8192 bits, and when memory is out. */
struct public_key *public_key_from_rsa(struct slice modulus, struct slice exponent);
struct public_key *public_key_from_point(const char *curve, struct slice x, struct slice y);
struct public_key *public_key_from_edwards(const char *curve, struct slice bytes);

/* One PEM block: a public key, or a certificate, of which only the key counts. */
struct public_key *public_key_from_pem(struct slice block);

/* NULL is allowed. */
void public_key_free(struct public_key *key);

bool public_key_suits(const struct public_key *key, struct signature_algorithm algorithm);

/* For a key that suits. An ECDSA signature is R and S, end to end. Takes up to a few milliseconds.
 * False also when memory is out. */
bool public_key_verify(const struct public_key *key, struct signature_algorithm algorithm,
                       struct slice message, struct slice signature);
