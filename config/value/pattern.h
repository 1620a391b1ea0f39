/* Regular expressions that users write, for text that clients send. */
#pragma once

#include "config/value/value.h"

struct pattern;

/* const struct pattern *, which lives in the settings' arena. */
extern const struct value_type value_pattern;

const char *pattern_text(const struct pattern *pattern);

/* What a glance shows of the subjects in which a pattern is found. */
struct pattern_start {
    struct slice text; /* that they all start with; a NUL follows it */
    enum { PATTERN_UNKNOWN, PATTERN_ANYTHING, PATTERN_NOTHING } rest; /* what may come after that */
};

struct pattern_start pattern_start_of(const struct pattern *pattern, struct arena *arena);

/* 1 if it is found in `subject`, 0 if not, and -E2BIG if finding out takes too much time or memory.
 * For any thread; does not park. */
MUST_CHECK int pattern_find(const struct pattern *pattern, struct slice subject);

/* The same for a body, so the time allowed grows with its size. `*found` becomes the first group,
 * or the whole match if that took no part in it. */
MUST_CHECK int pattern_extract(const struct pattern *pattern, struct slice subject,
                               struct slice *found);
