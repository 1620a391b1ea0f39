/* The request that the flags describe. Both calls return 0, or a negative code for bad usage. */
#pragma once

#include "load/options.h"

/* Adds --body, or the contents of --body-file, to `body`. */
MUST_CHECK int request_read_body(const struct load_options *options, struct text *body,
                                 struct problem *problem);

/* The op points into all that it is made from. */
MUST_CHECK int request_build(struct op *op, const struct load_options *options,
                             const struct url *url, struct slice body, struct arena *arena,
                             struct problem *problem);
