/* The one hash that a protocol asks of weft outside TLS. */
#pragma once

#include "base/slice.h"

enum { SHA1_BASE64_SIZE = 28 };

/* Writes the SHA-1 of `bytes` in base64, and a NUL. False when memory is out. */
MUST_CHECK bool digest_sha1_base64(struct slice bytes, char into[static SHA1_BASE64_SIZE + 1]);
