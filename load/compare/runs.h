/* The runs that are compared, once they are known to be comparable. */
#pragma once

#include "load/result/result.h"

enum side { SIDE_BEFORE, SIDE_AFTER, SIDE_COUNT };

struct saved_run {
    const char *path;
    struct result *result;
};

/* Zeroes are empty. */
struct run_sets {
    ARRAY_OF(struct saved_run) sides[SIDE_COUNT];
};

/* Reads one side, SIDE_BEFORE first; the paths must outlive `sets`. Returns -EINVAL for runs that
 * are too few, unreadable, unfinished, repeated or unlike the first. Release `sets` either way. */
MUST_CHECK int run_sets_read(struct run_sets *sets, enum side side, const char *const *paths,
                             size_t count, struct problem *problem);
void run_sets_release(struct run_sets *sets);

/* Whether the file is one of those that were read, by whatever name. */
bool run_sets_include(const struct run_sets *sets, const char *path);
