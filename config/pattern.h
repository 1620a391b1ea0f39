/* Regular expressions that users write, for text that clients send. */
#pragma once

#include "config/value.h"

struct pattern;

/* const struct pattern *, which lives in the settings' arena. */
extern const struct value_type value_pattern;

/* 1 if it is found in `subject`, 0 if not, and -E2BIG if finding out takes too much time or memory.
 * For any thread; does not park. */
MUST_CHECK int pattern_find(const struct pattern *pattern, struct slice subject);

/* The same for a body, so the time allowed grows with its size. `*found` becomes the first group,
 * or the whole match if that took no part in it. */
MUST_CHECK int pattern_extract(const struct pattern *pattern, struct slice subject,
                               struct slice *found);
