/* Regular expressions that users write, for text that clients send. They are PCRE2's, with a bound
 * on the work of each search. Any thread may search, and nothing here parks. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct regex;

/* For set-up. The result lives in `arena`, and keeps `text`. Returns 0, or -EINVAL with the reason
 * in `problem`. */
MUST_CHECK int regex_compile(const char *text, struct arena *arena, const struct regex **regex,
                             struct problem *problem);

const char *regex_text(const struct regex *regex);

/* What the start of a regex's text shows of the subjects in which it is found. */
struct regex_start {
    struct slice text; /* that they all start with; a NUL follows it */
    enum { REGEX_UNKNOWN, REGEX_ANYTHING, REGEX_NOTHING } rest; /* what may come after that */
};

struct regex_start regex_start_of(const struct regex *regex, struct arena *arena);

/* The searches give 1 if the regex is found in `subject`, 0 if not, and -E2BIG if finding out takes
 * too much time or memory. */
MUST_CHECK int regex_find(const struct regex *regex, struct slice subject);

/* For a body, so the time allowed grows with its size. `*found` becomes the first group, or the
 * whole match if that group took no part in it. */
MUST_CHECK int regex_extract(const struct regex *regex, struct slice subject, struct slice *found);

/* The same for each match in turn, until `visit` returns false. The time allowed is for all of
 * them. Returns 0 or -E2BIG. */
typedef bool regex_visitor(void *context, struct slice found);
MUST_CHECK int regex_extract_each(const struct regex *regex, struct slice subject,
                                  regex_visitor *visit, void *context);

/* Fills in `groups`, which has room for regex_group_count: the whole match, and then each group.
 * The data of a group that took no part is NULL. */
MUST_CHECK int regex_capture(const struct regex *regex, struct slice subject, struct slice *groups);

/* With the whole match, which is group 0. */
size_t regex_group_count(const struct regex *regex);

/* The number of the group that `name` stands for, as digits or by its name; or -ENOENT. */
int regex_group_number(const struct regex *regex, const char *name);
