/* Cryptographic hashes, for the code outside tls/, which sees nothing of OpenSSL. The functions
 * that write a hash return false when memory is out. */
#pragma once

#include "base/slice.h"

enum { SHA256_SIZE = 32, MD5_SIZE = 16, SHA1_BASE64_SIZE = 28 };

MUST_CHECK bool digest_sha256(struct slice bytes, char into[static SHA256_SIZE]);
MUST_CHECK bool digest_hmac_sha256(struct slice key, struct slice bytes,
                                   char into[static SHA256_SIZE]);

/* For old password hashes. */
MUST_CHECK bool digest_md5(struct slice bytes, char into[static MD5_SIZE]);

/* For those too, and the WebSocket handshake. Writes the SHA-1 of `bytes` in base64, and a NUL. */
MUST_CHECK bool digest_sha1_base64(struct slice bytes, char into[static SHA1_BASE64_SIZE + 1]);

/* Compares in a time that does not tell where the secrets differ, or whether their sizes do. */
bool digest_secrets_equal(struct slice a, struct slice b);
