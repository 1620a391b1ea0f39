/* JSON strings, for output that is written as it goes. */
#pragma once

#include "base/text.h"

/* Adds `bytes` in quotes. What is not UTF-8 is taken for Latin-1. Control characters and the line
 * separators of Unicode are escaped, so the result stays on one line. */
void text_add_json(struct text *text, struct slice bytes);
