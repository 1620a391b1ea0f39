/* An op's random choices that are not values: whether it runs, and how long its user pauses first.
 * Like the values, they follow from the seed and the user's place in the run. */
#pragma once

#include "load/template/user_state.h"

/* Whether its `chance` lets it run. */
bool op_has_luck(const struct op *op, const struct user_state *user);

uint64_t op_choose_delay(const struct op *op, const struct user_state *user);
