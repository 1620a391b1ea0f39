#pragma once

#include "base/text.h"
#include "config/value/value.h"

/* Adds `text` to `into`, with ${NAME} and ${NAME:-default} filled in from the environment. As in
 * the shell, the default also stands in for an empty value. $${ is a literal ${. What is filled in
 * is not read again.
 *
 * A name with a dot is a value of the request. It stays as it is, and its place is added to
 * `variables`, in `arena`. Returns 0, or -EINVAL with the reason in `problem`. */
MUST_CHECK int environment_expand(const char *text, struct text *into,
                                  struct variable_offsets *variables, struct arena *arena,
                                  struct problem *problem);
