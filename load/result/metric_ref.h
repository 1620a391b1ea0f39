/* One number about a run, by its name: `p99`, `read.error_rate`, `main.read.service.p50`. */
#pragma once

#include "load/expr/expression.h"
#include "load/result/threshold.h"

enum figure_kind {
    FIGURE_PERCENTILE,
    FIGURE_MIN,
    FIGURE_MEAN,
    FIGURE_MAX,
    FIGURE_ELAPSED,
    FIGURE_ERROR_RATE,
    FIGURE_RATE,
    FIGURE_OPS,
    FIGURE_OK,
    FIGURE_FAILED,
    FIGURE_SKIPPED,
    FIGURE_UNSENT,
    FIGURE_CUT_OFF,
    FIGURE_RESENT,
    FIGURE_CAUSE,
    FIGURE_BAD_STATUS,
    FIGURE_STATUS,
};

struct figure {
    const char *name;
    const char *phase, *op; /* NULL for all */
    enum figure_kind kind;
    size_t histogram_offset; /* in a tally */
    double percent;
    const char *class_name;
    unsigned first_status, last_status;
};

/* The figure points to `name`, and to strings in `arena`. If there is none by that name,
 * `suggestion` is offered those that there are. */
MUST_CHECK bool figure_find(struct figure *figure, const char *name,
                            const struct criterion_names *names, struct arena *arena,
                            struct suggestion *suggestion);

enum measure figure_measure(const struct figure *figure);

struct reading {
    double value; /* times are in seconds; NAN if there is nothing to work it out from */
    uint64_t ops; /* behind it, without the skipped unless it counts those */
};

/* Over these phases together. Only a percentile merges anything, and then one histogram. */
struct reading figure_read(const struct figure *figure, const struct phase_result *phases,
                           size_t count);

struct figure_text {
    char text[32];
};

/* With its unit. */
struct figure_text figure_format(const struct figure *figure, double value);
