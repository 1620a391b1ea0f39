/* Visits every strand without stopping the workers. Only a strand's owner may touch it, so each
 * strand is sent mail, and is visited by whichever worker has it when the mail arrives. Between
 * inspections, the only cost is that a fiber notes when it parked. */
#pragma once

#include "sched/strand.h"

/* How long an inspection waits for a worker. */
#define INSPECT_TIMEOUT_NS SECOND

struct inspect_worker {
    size_t asked, answered; /* of the strands that it had at the start */
    unsigned ready;         /* strands in its own queue, as of its last answer */
    unsigned offered;       /* strands that thieves may take */
    const char *running;    /* the kind of strand whose turn it was at the end, or NULL */
};

struct inspection {
    /* Called for one strand at a time, between its turns, on its worker and on no fiber. It may
     * read the strand's scopes and cancel them. It cannot park. */
    void (*visit)(struct inspection *inspection, struct strand *strand);

    /* What inspect_run leaves. */
    struct inspect_worker *workers; /* runtime_workers() of them */
    size_t unanswered;
};

/* Parks until all strands have been visited, or for INSPECT_TIMEOUT_NS; no visit comes later.
 * Inspections run one at a time. Returns 0, -ENOMEM, or the error that interrupted a wait. Call
 * inspect_release afterwards in any case. */
MUST_CHECK int inspect_run(struct inspection *inspection);
void inspect_release(struct inspection *inspection);

/* The rest is for visits. */

/* NULL while the strand has no fiber. */
struct scope *inspect_root(struct strand *strand);

/* Goes through a scope's children within its strand, shields included. Begin with NULL. */
struct scope *inspect_next_child(struct scope *scope, struct scope *previous);

struct scope_view {
    bool is_fiber;         /* a fiber began with it */
    const char *waits_for; /* "worker" if the fiber could run; NULL if it is in a deeper scope */
    uint64_t waited_ns;    /* 0 unless it is parked */
    uint64_t left_ns;      /* until the deadline, or NEVER */
};

struct scope_view inspect_view(const struct scope *scope);
