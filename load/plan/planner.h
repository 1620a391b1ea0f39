/* What the parts of plan_phases share. */
#pragma once

#include "base/memory.h"
#include "config/value/name_map.h"
#include "load/plan/error_policy.h"
#include "load/plan/plan_internal.h"
#include "load/result/metric_ref.h"

struct op_use {
    bool runs, may_retry;
    bool has_place; /* in setup, teardown or a `parallel`, so a stanza has it only if it is named */
};

/* A sequence, and what follows from it. The phases that name no ops share one for each sequencer.
 */
struct arrangement {
    const struct phase *phase; /* the first to have it */
    const struct step *flow;
    bool needs_flow, has_rows_per_user, has_retries;
    bool may_retry; /* in one of those phases */
};

struct planner {
    const struct workload_config *config;
    struct workload *workload;
    struct arena *arena;
    struct diagnostics *diagnostics;
    struct name_map ops; /* to their configs */
    struct metric_scopes names;
    struct op_use *uses; /* for each op */
    size_t stanza_ops;   /* in the phases so far */
    struct arrangement of_all_ops[SEQUENCER_CONCAT + 1];
    struct capture_check *capture_check;
    struct error_rules usual_rules;
    bool usual_rules_apply;
};

static inline void *planner_array(struct planner *planner, size_t count, size_t size)
{
    return must(arena_array(planner->arena, count, size));
}

/* The rest are in stanzas.c. First: finds the ops that each `parallel`, setup and teardown name. */
void plan_groups(struct planner *planner);

/* Sets the phase's sequence, its stanzas and its `once`, and checks their captures. */
void plan_stanzas(struct planner *planner, const struct phase_config *config, struct phase *phase,
                  struct arrangement *arrangement);

/* Whether it names no ops, and so can share an arrangement. */
bool phase_config_is_usual(const struct phase_config *config);
