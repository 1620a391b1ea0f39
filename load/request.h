/* The request that the flags describe. Calls that can fail return 0, or a negative code for bad
 * usage. */
#pragma once

#include "load/options.h"

/* Whether a request with that method states its length even if it has no body. */
bool request_expects_body(const char *method);

/* Adds --body, or the contents of --body-file, to `body`. */
MUST_CHECK int request_read_body(const struct load_options *options, struct text *body,
                                 struct problem *problem);

/* The op points into all that it is made from. */
MUST_CHECK int request_build(struct op *op, const struct load_options *options,
                             const struct url *url, struct slice body, struct arena *arena,
                             struct problem *problem);
