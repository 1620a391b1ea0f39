/* Exponential back-off with jitter, so that clients that failed together do not retry together. */
#pragma once

#include "base/random.h"

#include <math.h>

struct backoff {
    uint64_t first_ns, max_ns; /* the nominal pause starts at one and grows to the other */
    double factor;             /* by which it grows at each retry */
    enum {
        JITTER_BELOW,  /* the pause is 0.5 to 1 times the nominal one */
        JITTER_AROUND, /* 0.5 to 1.5 times */
    } jitter;
};

/* The pause before the next retry, after `retries` earlier ones. Saturates. */
static inline uint64_t backoff_ns(const struct backoff *backoff, unsigned retries,
                                  struct random *random)
{
    double nominal_ns =
        fmin((double)backoff->max_ns, (double)backoff->first_ns * pow(backoff->factor, retries));
    double spread = backoff->jitter == JITTER_AROUND ? 1 : 0.5;
    double pause_ns = nominal_ns * (0.5 + spread * random_fraction(random));
    return pause_ns < 0x1p64 ? (uint64_t)pause_ns : UINT64_MAX;
}
