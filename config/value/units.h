/* Quantities as people write them. Parsing allocates nothing and never rounds through a double.
 * A refusal is -EINVAL, with the text and the reason in `problem`. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

/* 250us, 10ms, 1.5s, 2m, 1h, 1m30s; only 0 needs no unit. The result is never NEVER. */
MUST_CHECK int duration_parse(struct slice text, uint64_t *duration_ns, struct problem *problem);

/* The same, but a bare number is seconds, as in wrk. */
MUST_CHECK int seconds_parse(struct slice text, uint64_t *duration_ns, struct problem *problem);

/* 512, 64KiB, 1.5MB, in either case. */
MUST_CHECK int size_parse(struct slice text, uint64_t *bytes, struct problem *problem);

/* 100, 10k, 1.5M, 1G: a whole number. */
MUST_CHECK int count_parse(struct slice text, uint64_t *count, struct problem *problem);

/* A count that may have a fraction, as a rate may. */
MUST_CHECK int number_parse(struct slice text, double *number, struct problem *problem);

/* Returned by value, so that `duration_format(ns).text` can be an argument to printf. */
struct quantity {
    char text[24];
};

/* At most two decimals, in the largest unit that fits: 1.5s, 64KiB, 12.35k. NEVER is "none". */
struct quantity duration_format(uint64_t duration_ns);
struct quantity size_format(uint64_t bytes);
struct quantity count_format(uint64_t count);
