/* Describes a plan, for people and for the result file, with its credentials left out. */
#pragma once

#include "load/plan/plan.h"

/* What is about to happen, for people. */
void settings_announce(struct text *into, const struct load_plan *plan);

/* What is needed to repeat the run, for the caller to release. Of the shards of one run, only
 * `shard` differs. */
json_t *settings_json(const struct load_plan *plan);

/* For a run of a sweep: its value, unless that is a credential. */
void settings_add_swept_value(struct text *into, const struct load_plan *plan);
