/* A token bucket for each of any number of keys, in bounded memory. It reads no clock and takes no
 * lock.
 *
 * The table starts with no memory, and doubles as needed up to RATE_TABLE_KEYS. After that, a new
 * key displaces the neighbour that has used the least of its allowance, but never one that is over
 * its limit: one that has been refused, and would be again. Where all the neighbours are, new keys
 * share one allowance, so that they are neither unlimited nor shut out. */
#pragma once

#include "base/macros.h"

#include <stdint.h>

enum { RATE_TABLE_KEYS = 1 << 16 };

struct rate_table {
    uint64_t interval_ns;
    uint64_t tolerance_ns; /* a bucket that will be full within this time has a token */
    uint64_t now_ns;       /* the latest time that it was told */
    struct rate_set *sets;
    size_t set_count; /* 0, or a power of two */
};

/* A bucket holds `burst` tokens, and gains one in each interval. */
void rate_table_init(struct rate_table *table, uint64_t interval_ns, uint64_t burst);
void rate_table_destroy(struct rate_table *table);

/* Takes a token and returns 0, or returns the nanoseconds until there is one. `hash` stands for the
 * key, and must be one that clients cannot predict. `now_ns` may lag behind an earlier call's. */
MUST_CHECK uint64_t rate_table_take(struct rate_table *table, uint64_t hash, uint64_t now_ns);
