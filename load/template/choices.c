#include "load/template/choices.h"

#include "base/hash/fingerprint.h"
#include "base/random.h"
#include "load/template/seed.h"

#include <math.h>

enum choice { CHOICE_CHANCE = 1, CHOICE_DELAY };

/* A `parallel` has the cycle of its first op, so the name tells their choices apart. */
static double draw(const struct op *op, const struct user_state *user, enum choice choice)
{
    uint64_t seed = fingerprint_add(user_seed(user), slice_of(op->name));
    return random_fraction(&(struct random){fingerprint_add_number(seed, choice)});
}

bool op_has_luck(const struct op *op, const struct user_state *user)
{
    return op->skip_chance == 0 || draw(op, user, CHOICE_CHANCE) >= op->skip_chance;
}

uint64_t op_choose_delay(const struct op *op, const struct user_state *user)
{
    const struct delay_plan *delay = &op->delay;
    if (delay->min_ns == delay->max_ns)
        return delay->min_ns;
    double fraction = draw(op, user, CHOICE_DELAY), span = (double)(delay->max_ns - delay->min_ns);
    double extra_ns = delay->is_exponential
                          ? -log1p(-fraction) * (double)(delay->mean_ns - delay->min_ns)
                          : fraction * span;
    return extra_ns < span ? delay->min_ns + (uint64_t)extra_ns : delay->max_ns;
}
