#include "load/model/throttle.h"

#include <math.h>

enum { FEWEST_ATTEMPTS = 5 };

#define FIRST_SHARE (1.0 / 16)
#define FIRST_GROWTH 1.3
#define GROWTH 1.05
#define CREEP 1.01
#define RETREAT 0.75

struct throttle throttle_make(double least, double most, double most_failed)
{
    least = fmin(least, most);
    return (struct throttle){fmax(least, most * FIRST_SHARE), least, most,
                             .most_failed = most_failed};
}

/* It slows down near the level that failed, and stays below while the phase as a whole is over its
 * bound: each look at that level costs failures. */
static double growth(const struct throttle *throttle, bool over_all)
{
    if (throttle->failing_level == 0)
        return FIRST_GROWTH;
    if (throttle->level < 0.85 * throttle->failing_level ||
        throttle->level > 1.1 * throttle->failing_level)
        return GROWTH;
    return over_all ? 1 : CREEP;
}

double throttle_step(struct throttle *throttle, uint64_t attempts, uint64_t failed)
{
    double new_attempts = (double)(attempts - throttle->attempts),
           new_failed = (double)(failed - throttle->failed);
    if (new_attempts < FEWEST_ATTEMPTS)
        return throttle->level;
    throttle->attempts = attempts;
    throttle->failed = failed;

    bool too_many = new_failed > throttle->most_failed * new_attempts;
    if (too_many && !throttle->settling) {
        throttle->failing_level = throttle->level;
        throttle->level *= fmin(RETREAT, fmax(0.25, 1 - new_failed / new_attempts));
    } else if (!too_many) {
        throttle->level *=
            growth(throttle, (double)failed > throttle->most_failed * (double)attempts);
    }
    throttle->settling = too_many && !throttle->settling;
    return throttle->level = fmin(fmax(throttle->level, throttle->least), throttle->most);
}
