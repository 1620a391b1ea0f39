#pragma once

#include "base/slice.h"

/* Returns the size of the first character, or 0 if it is not valid. There must be a byte. */
size_t utf8_decode(struct slice bytes, uint32_t *code);

/* The characters in valid UTF-8, as an estimate of the columns that it takes. */
size_t utf8_length(struct slice text);
