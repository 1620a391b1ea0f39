/* Keys that weft makes for itself: ECDSA on P-256. */
#pragma once

#include "base/error.h"
#include "base/text.h"

enum { P256_SIZE = 32 };

struct private_key;

/* NULL when memory is out. */
struct private_key *private_key_generate(void);

/* Blocks the thread. NULL on failure, also for any other type of key. */
struct private_key *private_key_load(const char *path, struct problem *problem);

/* NULL is allowed. */
void private_key_free(struct private_key *key);

/* The rest return false when memory is out. */

MUST_CHECK bool private_key_write_pem(const struct private_key *key, struct text *into);

/* The public point: X and Y, end to end. */
MUST_CHECK bool private_key_point(const struct private_key *key, char into[static 2 * P256_SIZE]);

/* An ES256 signature: R and S, end to end. */
MUST_CHECK bool private_key_sign(const struct private_key *key, struct slice message,
                                 char into[static 2 * P256_SIZE]);

/* A certificate request for one DNS name, in DER. */
MUST_CHECK bool private_key_write_request(const struct private_key *key, const char *name,
                                          struct text *into);
