/* The normal form of a URL's path, in which routes and requests are compared: no dot segments, no
 * repeated slashes, and every escape decoded but %2F and %25. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

/* Servers disagree on what some bytes in a path mean. An interpretation is a union of these flags,
 * and RFC 3986's is 0. PATH_INTERPRETATIONS is the number of combinations. */
enum {
    PATH_HIDDEN_SLASHES = 1, /* %2F, %5C and the backslash also separate segments */
    PATH_PARAMETERS = 2,     /* a segment's name ends at a semicolon */
    PATH_INTERPRETATIONS = 4,
};

struct path {
    struct slice text;
    unsigned ambiguities; /* the flags that could change `text` */
    const char *cause;    /* of a refusal; static */
};

/* A quick test: true only if `raw` is already in normal form under every interpretation. */
bool path_is_plain(struct slice raw);

/* Whether some interpretation finds a . or a .. among the segments of `raw`, which has no query. */
bool path_has_dot_segment(struct slice raw);

/* `raw` starts with a slash and has no query; `storage` is as large. Gives -EINVAL for a bad
 * escape, a NUL, or a ".." whose effect depends on the server. */
MUST_CHECK int path_normalise(struct slice raw, unsigned interpretation, char *storage,
                              struct path *path);

/* What is left of `raw` after the part that normalises to its first `depth` segments. `raw` must be
 * a path that path_normalise accepts. No ".." in the result reaches above its start. `storage` is
 * scratch space. */
struct slice path_after(struct slice raw, unsigned interpretation, char *storage, size_t depth);
