/* What a comparison found, for people and for programs. */
#pragma once

#include "base/text.h"
#include "load/compare/runs.h"
#include "load/result/metric_ref.h"
#include "load/stats/significance.h"

struct finding {
    struct figure figure;
    struct change change;
};

/* A --fail-if. */
struct gate {
    const char *text;
    const struct finding *finding;
    int direction; /* 1 against a rise, -1 against a fall */
    double limit;  /* not negative */
};

struct findings {
    const struct run_sets *runs;
    ARRAY_OF(struct finding) measures;
    ARRAY_OF(struct gate) gates;
};

/* Error rates are often 0, so they change by points; all else changes by a ratio. */
static inline bool finding_is_ratio(const struct finding *finding)
{
    return finding->figure.kind != FIGURE_ERROR_RATE;
}

static inline bool gate_is_exceeded(const struct gate *gate)
{
    return gate->direction * gate->finding->change.estimate > gate->limit;
}

static inline bool gate_trips(const struct gate *gate)
{
    return gate_is_exceeded(gate) && change_is_evident(&gate->finding->change);
}

void findings_write_text(struct text *into, const struct findings *findings);
void findings_write_json(struct text *into, const struct findings *findings);
