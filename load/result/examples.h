/* Examples of why ops failed or were skipped, with how often each was seen; a result calls them
 * samples. Each check of each error has its own limit, so a message that keeps changing cannot
 * crowd out the others. Zeroes are empty. */
#pragma once

#include "load/model/error_kind.h"

#include <stddef.h>
#include <stdint.h>

enum { EXAMPLES_PER_CHECK = 5, EXAMPLES_LIMIT = 64 };

struct op_example {
    enum error_kind cause;
    unsigned status;   /* of a failure that has no cause; else 0 */
    const char *check; /* the one of `verify` that failed, or NULL */
    const char *detail;
    uint64_t count;
};

struct examples {
    struct op_example *items; /* in the order that they were first seen */
    size_t count;
};

void examples_release(struct examples *examples);

/* Copies the texts. Does nothing if the example is new and there is no room for it. */
void examples_add(struct examples *examples, const struct op_example *example);
void examples_merge(struct examples *into, const struct examples *from);

/* How many before that one are of the same check. */
unsigned examples_rank(const struct examples *examples, size_t index);
