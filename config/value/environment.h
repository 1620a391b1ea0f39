#pragma once

#include "base/error.h"
#include "base/text.h"

/* Adds `text` to `into`, with ${NAME} and ${NAME:-default} filled in from the environment. As in
 * the shell, the default also stands in for an empty value. $${ is a literal ${. What is filled in
 * is not read again. Returns 0, or -EINVAL with the reason in `problem`. */
MUST_CHECK int environment_expand(const char *text, struct text *into, struct problem *problem);
