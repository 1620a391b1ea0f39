/* Names one number of a result, for a threshold or a comparison: `p99`, `read.error_rate`,
 * `main.read.service.p50`, `buy.stanzas.failed`, `basket.mean`. */
#pragma once

#include "load/expr/expression.h"
#include "load/result/result.h"

/* The names that may stand before a dot. */
struct metric_scopes {
    ARRAY_OF(const char *) ops, phases, journeys, measures;
};

/* The lists are in `arena`, and the names stay the result's. */
struct metric_scopes metric_scopes_of(const struct result *result, struct arena *arena);

enum metric_ref_kind {
    METRIC_REF_PERCENTILE,
    METRIC_REF_MIN,
    METRIC_REF_MEAN,
    METRIC_REF_MAX,
    METRIC_REF_ELAPSED,
    METRIC_REF_ERROR_RATE,
    METRIC_REF_RATE,
    METRIC_REF_STREAM_RATE,
    METRIC_REF_OPS,
    METRIC_REF_OK,
    METRIC_REF_FAILED,
    METRIC_REF_SKIPPED,
    METRIC_REF_UNSENT,
    METRIC_REF_CUT_OFF,
    METRIC_REF_RESENT,
    METRIC_REF_CAUSE,
    METRIC_REF_BAD_STATUS,
    METRIC_REF_STATUS,
    METRIC_REF_SUM, /* these two are of a measure */
    METRIC_REF_COUNT,
};

struct metric_ref {
    const char *name;
    const char *phase, *op, *journey; /* NULL for all */
    const char *measure;              /* or NULL */
    enum metric_ref_kind kind;
    /* For counts and rates, TIMING_STANZA makes them of stanzas, and TIMING_EVENT_GAP of events. */
    enum timing timing;
    double percent;
    const char *class_name;
    unsigned first_status, last_status;
};

/* `metric` points to `name`, and to strings in `arena`. If there is no metric by that name, the
 * valid names are offered to `suggestion`. */
MUST_CHECK bool metric_ref_find(struct metric_ref *metric, const char *name,
                                const struct metric_scopes *names, struct arena *arena,
                                struct suggestion *suggestion);

enum dimension metric_ref_dimension(const struct metric_ref *metric);

static inline bool metric_ref_is_rate(const struct metric_ref *metric)
{
    return metric->kind == METRIC_REF_RATE || metric->kind == METRIC_REF_STREAM_RATE;
}

struct metric_value {
    double value; /* times are in seconds; NAN if there is nothing to work it out from */
    uint64_t ops; /* or stanzas, behind it; without the skipped unless it counts those */
};

/* Over these phases together. Only a percentile merges anything, and then one histogram. */
struct metric_value metric_ref_read(const struct metric_ref *metric,
                                    const struct phase_result *phases, size_t count);

struct metric_text {
    char text[32];
};

/* With its unit. */
struct metric_text metric_ref_format(const struct metric_ref *metric, double value);
