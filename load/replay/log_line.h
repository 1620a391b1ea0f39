/* One line of an access log: weft's JSON, or the common format of nginx and Apache with whatever
 * stands before and after it, such as a virtual host and the fields of the combined format. */
#pragma once

#include "base/arena.h"

struct log_line {
    uint64_t time_ns;     /* as it is written; since 1970 */
    uint64_t duration_ns; /* from the request's start to that time; 0 if the line does not say */
    bool has_only_seconds;
    struct slice method;      /* a token; empty if the client sent no valid request line */
    struct slice target;      /* a path and a query, fit for a request line; or empty */
    struct slice host, route; /* each is empty if the line has none */
    unsigned status;          /* below 600; 0 if there was none */
};

/* Returns NULL, or a static text that says what is wrong. The slices point into `text` or `arena`.
 */
MUST_CHECK const char *log_line_parse(struct slice text, struct arena *arena,
                                      struct log_line *line);
