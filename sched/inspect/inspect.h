/* A look at every strand while all of them keep running. Only a strand's owner may touch it, so
 * each is sent mail, and is visited by whichever worker has it when the mail arrives. Between
 * surveys, all that this costs is a fiber's note of when it parked. */
#pragma once

#include "sched/strand.h"

/* How long a survey waits for a worker. */
#define INSPECT_PATIENCE_NS SECOND

struct inspect_worker {
    size_t asked, answered; /* of the strands that it had when the survey began */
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

/* Parks until all strands were visited, or the patience is over; no visit comes later. Surveys take
 * turns. Returns 0, -ENOMEM, or what cut a wait short. inspect_release follows in any case. */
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
