/* Where a run's random choices come from. They depend on no worker, shard or clock, so a seed
 * repeats them. */
#pragma once

#include "base/random.h"
#include "load/template/user_state.h"

static inline uint64_t seed_mix(uint64_t seed, uint64_t number)
{
    return random_next(&(struct random){seed ^ number});
}

/* A phase is known by its name, so that adding another does not change its values. */
static inline uint64_t phase_seed(const struct user_state *user)
{
    uint64_t name = 0;
    for (const char *at = user->phase->name; *at; at++)
        name = name * 257 + (unsigned char)*at;
    uint64_t seed = seed_mix(seed_mix(0, user->workload->seed), name);
    return user->is_in_once ? seed_mix(~seed, 0) : seed;
}

/* For the op at hand. Each use adds a salt of its own. */
static inline uint64_t user_seed(const struct user_state *user)
{
    return seed_mix(seed_mix(phase_seed(user), user->cycle), user->repeat);
}
