/* The password hashes that `htpasswd` and `mkpasswd` write. */
#pragma once

#include "base/slice.h"

/* libxcrypt takes no more. SHA-crypt's time grows with the square of the size. */
enum { PASSWORD_LIMIT = 511 };

/* NULL for a whole hash of a known kind; or else what is wrong, as in "is not hashed". */
const char *password_hash_fault(struct slice hash);

/* Takes as long as the hash was made to take, so it is not for a worker. Returns 0, -EACCES for a
 * wrong password, or -ENOMEM. */
MUST_CHECK int password_hash_verify(const char *hash, const char *password);
