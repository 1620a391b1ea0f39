/* What servers said in Server-Timing, added up by name and by the time that the response took, so
 * that slow responses can be told from typical ones. Zeroes are empty. */
#pragma once

#include "base/slice.h"
#include "load/stats/histogram.h"

/* Further and longer names are left out. */
enum { TIMING_NAMES = 12, TIMING_NAME_SIZE = 32 };

/* Sums over some responses; or, of one response, its own times. */
struct timing_sums {
    double count, response_ns;
    double parts_ns[TIMING_NAMES]; /* in the order of the names */
};

struct timing_bucket {
    unsigned index; /* a coarse bucket of response times */
    struct timing_sums sums;
};

struct server_timing {
    uint64_t responses;
    unsigned name_count, bucket_count;
    char (*names)[TIMING_NAME_SIZE]; /* tokens, and so ASCII */
    struct timing_bucket *buckets;   /* those in use, in rising order */
};

void server_timing_release(struct server_timing *timing);

/* Adds the durations in one field's value to `response`, whose count becomes 1 if there are any. */
void server_timing_parse(struct server_timing *timing, struct slice value,
                         struct timing_sums *response);

/* The index of a name, which is added if it is new; -1 if it is no token or does not fit. */
int server_timing_name(struct server_timing *timing, struct slice name);

void server_timing_add(struct server_timing *timing, unsigned bucket,
                       const struct timing_sums *sums);
void server_timing_merge(struct server_timing *into, const struct server_timing *from);

/* The means over the middle half of the responses, and over the slowest 1%. There must be some.
 * `response` has their times more finely, and may have others' too. */
struct timing_sums server_timing_typical(const struct server_timing *timing);
struct timing_sums server_timing_slowest(const struct server_timing *timing,
                                         const struct histogram *response);
