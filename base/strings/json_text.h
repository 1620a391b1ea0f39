/* JSON strings, for output that is not built as a tree first. */
#pragma once

#include "base/arena.h"
#include "base/text.h"

/* Adds `bytes` in quotes. What is not UTF-8 is taken for Latin-1. Control characters and the line
 * separators of Unicode are escaped, so the result stays on one line. */
void text_add_json(struct text *text, struct slice bytes);

/* For text that goes between quotes that are there already. Escapes only what JSON requires, and
 * leaves bytes above 127 alone. Replaces `*value` by a copy in `arena`, unless nothing in it needs
 * escaping. Returns 0 or -ENOMEM. */
MUST_CHECK int json_text_escape(struct slice *value, struct arena *arena);
