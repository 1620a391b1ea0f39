/* Text as editors, spreadsheets and shells save it. */
#pragma once

#include "base/text.h"

/* The byte order mark. */
#define UTF8_MARK SLICE("\xef\xbb\xbf")

/* Puts the bytes in the empty `into` as UTF-8, without a byte order mark. They may be UTF-8 or
 * UTF-16; what is neither is taken for Windows-1252. If they are not text, as when they hold a NUL
 * or mix encodings, it returns false and `into` has what came before the fault. */
MUST_CHECK bool encoding_decode(struct slice bytes, struct text *into);
