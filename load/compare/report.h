/* The outcome of `weft compare`, as text and as JSON. */
#pragma once

#include "base/text.h"
#include "load/compare/details.h"

/* A --fail-if. */
struct regression_limit {
    const char *text;
    const struct metric_change *compared;
    int direction; /* 1 against a rise, -1 against a fall */
    double limit;  /* not negative */
};

struct compare_report {
    const struct run_sets *runs;
    ARRAY_OF(struct metric_change) measures;
    ARRAY_OF(struct regression_limit) rules;
    struct compare_details details;
};

static inline bool regression_limit_is_exceeded(const struct regression_limit *rule)
{
    return rule->direction * rule->compared->change.estimate > rule->limit;
}

static inline bool regression_limit_fails(const struct regression_limit *rule)
{
    return regression_limit_is_exceeded(rule) && change_is_evident(&rule->compared->change);
}

void compare_report_write_text(struct text *into, const struct compare_report *report);
void compare_report_write_json(struct text *into, const struct compare_report *report);
