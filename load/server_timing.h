/* What servers said in Server-Timing, added up by name and by the time that the response took, so
 * that slow responses can be told from typical ones. Nothing allocates. Zeroes are empty. */
#pragma once

#include "base/slice.h"
#include "load/histogram.h"

/* Further and longer names are left out. */
enum { TIMING_NAMES = 12, TIMING_NAME_SIZE = 32 };

/* Sums over some responses; or, of one response, its own times. */
struct timing_sums {
    double count, response_ns;
    double parts_ns[TIMING_NAMES]; /* in the order of the names */
};

struct server_timing {
    uint64_t responses;
    unsigned name_count;
    char names[TIMING_NAMES][TIMING_NAME_SIZE]; /* tokens, and so ASCII */
    struct timing_sums buckets[COARSE_BUCKETS];
};

/* Adds the durations in one field's value to `response`, whose count becomes 1 if there are any. */
void server_timing_parse(struct server_timing *timing, struct slice value,
                         struct timing_sums *response);

/* The index of a name, which is added if it is new; -1 if it is no token or does not fit. */
int server_timing_name(struct server_timing *timing, struct slice name);

void server_timing_add(struct server_timing *timing, unsigned bucket,
                       const struct timing_sums *sums);
void server_timing_merge(struct server_timing *into, const struct server_timing *from);

/* The means over the middle half of the responses, and over the slowest 1%. There must be some. */
struct timing_sums server_timing_typical(const struct server_timing *timing);
struct timing_sums server_timing_slowest(const struct server_timing *timing);
