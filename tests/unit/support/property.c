#include "tests/unit/support/property.h"

#include <inttypes.h>
#include <stdlib.h>

static uint64_t seed;
static bool is_checking;

static uint64_t setting(const char *variable, uint64_t usual)
{
    const char *text = getenv(variable);
    if (text && !slice_to_number(slice_of(text), &usual))
        fail_msg("%s is not a number", variable);
    return usual;
}

void check_property(void (*check)(struct random *random), uint64_t rounds)
{
    seed = setting("WEFT_SEED", 1);
    rounds = setting("WEFT_ROUNDS", rounds);
    print_message("%" PRIu64 " seeds from %" PRIu64 "\n", rounds, seed);
    for (is_checking = true; rounds-- > 0; seed++)
        check(&(struct random){seed});
    is_checking = false;
}

int property_end(void **state)
{
    (void)state;
    if (is_checking)
        print_error("to repeat the failure: WEFT_SEED=%" PRIu64 " WEFT_ROUNDS=1\n", seed);
    is_checking = false;
    return 0;
}
