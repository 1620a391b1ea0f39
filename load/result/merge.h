/* Several results as one. Shards of a run overlap in time; whole runs follow one another. */
#pragma once

#include "load/result/result.h"

struct merge_input {
    const char *path;
    struct result *result;
};

/* Sorts the inputs by their start, and adds the others to the first, which then points into them.
 * Returns 0, or -EINVAL if they do not belong together. Threshold results are left as they were. */
MUST_CHECK int results_merge(struct merge_input *inputs, size_t count, struct problem *problem);

/* If the result lacks shards of its run, gives it a warning that names them and returns true. */
bool result_warn_of_missing_shards(struct result *result);
