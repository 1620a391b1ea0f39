/* Compiles rules such as "timeout,status_5..: retry,count; .*: warn". A pattern is a regular
 * expression for a whole error class, and the first rule that matches a class decides. */
#pragma once

#include "config/load/workload.h"
#include "load/model/workload.h"

struct error_rules {
    const struct error_policy *policy; /* NULL if there are no rules */
    struct position retry;             /* of a rule that retries; its source is NULL if none does */
};

/* Each text holds one rule or several. The policy is in `arena`. */
struct error_rules error_rules_compile(const struct placed_text *texts, size_t count,
                                       struct arena *arena, struct diagnostics *diagnostics);
