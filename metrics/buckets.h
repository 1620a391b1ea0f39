/* The buckets that histograms record into.
 *
 * Their bounds are the union of two sets: those of a Prometheus native histogram of schema 3, which
 * has eight to a doubling, and the round ones of a classic histogram. A bucket of either kind is
 * therefore an exact sum of these. A bucket holds what is above the bound before it, up to and
 * including its own. */
#pragma once

#include <stdint.h>

enum {
    /* Native bound N is 2^(N/8) seconds: these are about 1 us, and 128 s. */
    FIRST_NATIVE_BOUND = -160,
    LAST_NATIVE_BOUND = 56,
    CLASSIC_BOUND_COUNT = 21,
    SHARED_BOUND_COUNT = 3, /* 0.25, 0.5 and 1 s are in both sets */
    /* The last has no bound. */
    BUCKET_COUNT =
        LAST_NATIVE_BOUND - FIRST_NATIVE_BOUND + 1 + CLASSIC_BOUND_COUNT - SHARED_BOUND_COUNT + 1,
};

struct classic_bound {
    uint64_t ns;
    const char *seconds;
};

extern const struct classic_bound classic_bounds[CLASSIC_BOUND_COUNT];

/* Takes constant time. */
unsigned bucket_of(uint64_t duration_ns);

/* The longest duration in the bucket; NEVER for the last. */
uint64_t bucket_bound_ns(unsigned bucket);
