#include "metrics/buckets.h"

#include "base/clock.h"
#include "base/macros.h"

#include <assert.h>
#include <math.h>
#include <string.h>

#define BOUND(seconds)                            \
    {                                             \
        (uint64_t)((seconds)*1e9 + 0.5), #seconds \
    }

const struct classic_bound classic_bounds[CLASSIC_BOUND_COUNT] = {
    BOUND(1e-05), BOUND(2.5e-05), BOUND(5e-05), BOUND(0.0001), BOUND(0.00025), BOUND(0.0005),
    BOUND(0.001), BOUND(0.0025),  BOUND(0.005), BOUND(0.01),   BOUND(0.025),   BOUND(0.05),
    BOUND(0.1),   BOUND(0.25),    BOUND(0.5),   BOUND(1),      BOUND(2.5),     BOUND(5),
    BOUND(10),    BOUND(30),      BOUND(60),
};

/* A duration's five leading bits pick its slot. A slot spans at most a sixteenth of a doubling's
 * start, so it holds at most one native bound and one classic one. */
enum {
    SLOTS_PER_DOUBLING = 16,
    MAX_SHIFT = 64 - 5,
    SLOT_COUNT = (MAX_SHIFT + 2) * SLOTS_PER_DOUBLING
};

static CACHE_ALIGNED struct {
    uint64_t bounds_ns[BUCKET_COUNT];
    uint8_t first_bucket[SLOT_COUNT];
    uint8_t native_bucket[BUCKET_COUNT]; /* that each is a part of */
} table;

_Static_assert(BUCKET_COUNT <= UINT8_MAX + 1, "a bucket's number must fit first_bucket");

static unsigned slot_of(uint64_t duration_ns)
{
    unsigned shift = MAX_SHIFT - __builtin_clzll(duration_ns | SLOTS_PER_DOUBLING);
    return shift * SLOTS_PER_DOUBLING + (unsigned)(duration_ns >> shift);
}

/* Durations are whole nanoseconds, so rounding a bound down moves none of them across it. */
static uint64_t native_bound_ns(int number)
{
    return (uint64_t)(exp2l(number / 8.0L) * SECOND);
}

static void merge_bounds(void)
{
    int native = FIRST_NATIVE_BOUND;
    unsigned classic = 0;
    for (unsigned bucket = 0; bucket < BUCKET_COUNT; bucket++) {
        uint64_t native_ns = native <= LAST_NATIVE_BOUND ? native_bound_ns(native) : NEVER;
        uint64_t classic_ns = classic < CLASSIC_BOUND_COUNT ? classic_bounds[classic].ns : NEVER;
        table.bounds_ns[bucket] = MIN(native_ns, classic_ns);
        table.native_bucket[bucket] = (uint8_t)(native - FIRST_NATIVE_BOUND);
        native += native_ns <= classic_ns;
        classic += classic_ns <= native_ns;
    }
    assert(table.bounds_ns[BUCKET_COUNT - 1] == NEVER);
}

__attribute__((constructor)) static void fill_table(void)
{
    merge_bounds();
    unsigned bucket = 0;
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
        while (slot_of(table.bounds_ns[bucket]) < slot)
            bucket++;
        table.first_bucket[slot] = (uint8_t)bucket;
    }
}

unsigned bucket_of(uint64_t duration_ns)
{
    unsigned bucket = table.first_bucket[slot_of(duration_ns)];
    bucket += duration_ns > table.bounds_ns[bucket];
    bucket += duration_ns > table.bounds_ns[bucket];
    return bucket;
}

void buckets_to_classic(const uint64_t buckets[static BUCKET_COUNT],
                        uint64_t counts[static CLASSIC_BOUND_COUNT])
{
    uint64_t count = 0;
    for (unsigned classic = 0, bucket = 0; classic < CLASSIC_BOUND_COUNT; classic++) {
        while (table.bounds_ns[bucket] <= classic_bounds[classic].ns)
            count += buckets[bucket++];
        counts[classic] = count;
    }
}

void buckets_to_native(const uint64_t buckets[static BUCKET_COUNT],
                       uint64_t counts[static NATIVE_BOUND_COUNT + 1])
{
    memset(counts, 0, (NATIVE_BOUND_COUNT + 1) * sizeof *counts);
    for (unsigned bucket = 0; bucket < BUCKET_COUNT; bucket++)
        counts[table.native_bucket[bucket]] += buckets[bucket];
}
