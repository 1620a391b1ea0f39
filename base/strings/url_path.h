/* The normal form of a URL's path, in which routes and requests are compared: no dot segments, no
 * repeated slashes, and every escape decoded but %2F and %25. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

/* Servers disagree on some bytes. An interpretation is a union of these; RFC 3986's is none of
 * them. */
enum {
    PATH_HIDDEN_SLASHES = 1, /* %2F, %5C and the backslash part segments too */
    PATH_PARAMETERS = 2,     /* a segment's name ends at a semicolon */
    PATH_INTERPRETATIONS = 4,
};

struct path {
    struct slice text;
    unsigned ambiguities; /* the interpretations that could give another text */
    const char *cause;    /* of a refusal; static */
};

/* Whether it is, at a glance, its own normal form in every interpretation. */
bool path_is_plain(struct slice raw);

/* `raw` starts with a slash and has no query; `storage` is as large. Gives -EINVAL for a bad
 * escape, a NUL, or a ".." whose effect depends on the server. */
MUST_CHECK int path_normalise(struct slice raw, unsigned interpretation, char *storage,
                              struct path *path);

/* The end of `raw`, which normalises, after the part that stands for its first `depth` segments.
 * No ".." in it climbs out of it. `storage` is for scratch. */
struct slice path_after(struct slice raw, unsigned interpretation, char *storage, size_t depth);
