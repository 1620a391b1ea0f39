/* A few different examples of why ops failed or were skipped, and how often each was seen. There is
 * a limit for each check of each error, so that one whose text keeps changing cannot crowd out the
 * others. Zeroes are empty. */
#pragma once

#include "load/model/error_kind.h"

#include <stddef.h>
#include <stdint.h>

enum { SAMPLES_A_CHECK = 5, SAMPLES_LIMIT = 64 };

struct op_sample {
    enum cause cause;
    unsigned status;   /* of a failure that has no cause; else 0 */
    const char *check; /* the one of `verify` that failed, or NULL */
    const char *detail;
    uint64_t count;
};

struct samples {
    struct op_sample *items; /* in the order that they were first seen */
    size_t count;
};

void samples_release(struct samples *samples);

/* Copies the texts. Does nothing if the sample is new and there is no room for it. */
void samples_add(struct samples *samples, const struct op_sample *sample);
void samples_merge(struct samples *into, const struct samples *from);

/* How many before that one are of the same check. */
unsigned samples_rank(const struct samples *samples, size_t index);
