/* Base64 (RFC 4648). OpenSSL's has no URL-safe alphabet, and its decoder skips stray bytes. */
#pragma once

#include "base/text.h"

enum base64_alphabet {
    BASE64_STANDARD, /* with + and /, and padded with = */
    BASE64_URL,      /* with - and _, and not padded, as in a JWT */
};

/* The most that `size` bytes encode to. */
#define BASE64_SIZE(size) (((size) + 2) / 3 * 4)

/* `into` needs room for BASE64_SIZE(bytes.size). Adds no NUL. Returns the end of what it wrote. */
char *base64_put(char *into, struct slice bytes, enum base64_alphabet alphabet);

void text_add_base64(struct text *text, struct slice bytes, enum base64_alphabet alphabet);

/* `into` needs as much room as `text` takes, and `*bytes` becomes the part that was written. The
 * padding may be left out. Returns false for anything else that an encoder would not write. */
MUST_CHECK bool base64_decode(struct slice text, enum base64_alphabet alphabet, char *into,
                              struct slice *bytes);
