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
    NATIVE_BOUND_COUNT = LAST_NATIVE_BOUND - FIRST_NATIVE_BOUND + 1,
    NATIVE_SCHEMA = 3,
    CLASSIC_BOUND_COUNT = 21,
    SHARED_BOUND_COUNT = 3, /* 0.25, 0.5 and 1 s are in both sets */
    /* The last has no bound. */
    BUCKET_COUNT = NATIVE_BOUND_COUNT + CLASSIC_BOUND_COUNT - SHARED_BOUND_COUNT + 1,
};

struct classic_bound {
    uint64_t ns;
    const char *seconds;
};

extern const struct classic_bound classic_bounds[CLASSIC_BOUND_COUNT];

/* Takes constant time. */
unsigned bucket_of(uint64_t duration_ns);

/* How many are at or below each classic bound. */
void buckets_to_classic(const uint64_t buckets[static BUCKET_COUNT],
                        uint64_t counts[static CLASSIC_BOUND_COUNT]);

/* How many are in the native bucket that ends at each bound, and last, how many are above all. */
void buckets_to_native(const uint64_t buckets[static BUCKET_COUNT],
                       uint64_t counts[static NATIVE_BOUND_COUNT + 1]);
