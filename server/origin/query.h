/* What a request's query asks of the origin. */
#pragma once

#include "base/error.h"
#include "base/random.h"
#include "base/slice.h"

enum origin_fault { FAULT_NONE, FAULT_RESET, FAULT_TRUNCATE, FAULT_HANG };

#define SIZE_NOT_ASKED UINT64_MAX

struct origin_query {
    uint64_t size, delay_ns, spin_ns, status, chunks, interval_ns;
    uint64_t fault; /* an origin_fault */
};

/* Where a value is a list of `value:percent`, one is drawn, or none if the shares are under 100.
 * Unknown keys are ignored. Returns 0, or -EINVAL if any value of a list is bad. */
MUST_CHECK int origin_query_parse(struct origin_query *query, struct slice text,
                                  struct random *random, struct problem *problem);
