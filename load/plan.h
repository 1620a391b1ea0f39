/* The workload that a command line describes: one op, in one phase after any warm-up. */
#pragma once

#include "load/options.h"

/* It points into itself, and so must not be moved. */
struct plan {
    struct workload workload;
    struct url url;
    struct op op;
    struct phase phases[2];
    struct text body;
    struct arena arena;
};

/* Reads the files that the flags name, but looks up no host. Returns 0, or a negative code for bad
 * usage. Release the plan either way. */
MUST_CHECK int plan_make(struct plan *plan, const struct arguments *arguments,
                         struct problem *problem);
void plan_release(struct plan *plan);

/* Finds the server's addresses, and blocks while it does. If there are none it logs why, and cuts
 * the workload down to one op, whose failure puts the cause in the result. */
void plan_resolve(struct plan *plan, const struct load_options *options);
