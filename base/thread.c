#include "base/thread.h"

#include "base/clock.h"
#include "base/macros.h"

#include <sys/random.h>

static _Thread_local unsigned own_index;
static _Thread_local struct random own_random;

PER_THREAD_ACCESSOR unsigned thread_index(void)
{
    return own_index;
}

PER_THREAD_ACCESSOR void thread_set_index(unsigned index)
{
    own_index = index;
}

PER_THREAD_ACCESSOR struct random *thread_random(void)
{
    if (UNLIKELY(!own_random.state) && getrandom(&own_random, sizeof own_random, 0) < 0)
        own_random.state = clock_now() + own_index;
    return &own_random;
}
