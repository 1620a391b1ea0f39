/* A strand is a root fiber and all the fibers that it spawns, with their scopes and sockets. It
 * runs on one worker at a time, so nothing inside it needs a lock. Workers steal whole strands.
 *
 * An idle strand can hibernate: its root fiber ends and gives back its stack, and the strand gets a
 * new root fiber when it is resumed. */
#pragma once

#include "sched/primitives/wheel.h"
#include "sched/scope.h"

#include <stdatomic.h>

struct strand;

struct strand_kind {
    const char *name;
    /* The root fiber. `resumed` is 0, or why hibernation was interrupted: -ETIME, -ECANCELED or
     * -EINTR. */
    int (*run)(struct strand *strand, int resumed);
    /* Called last, on no fiber, to free the strand. May be NULL. */
    void (*release)(struct strand *strand);
};

/* A callback for the end of the strand's turn, when it has no fiber left to run. It cannot park. */
struct deferred {
    struct link link;
    void (*run)(struct deferred *deferred);
};

/* A callback that runs once one of the strand's waits has lasted `after_ns`, for work that quick
 * requests should not pay for. It cannot park. */
struct long_wait_hook {
    uint64_t after_ns;
    void (*run)(struct long_wait_hook *hook);
};

/* The caller supplies the storage, zeroed. The members are the scheduler's. */
struct strand {
    const struct strand_kind *kind;
    struct strand *next_ready;
    struct fiber *root, *first_ready, *last_ready;
    struct list deferred, multishots;
    struct long_wait_hook *long_wait_hook;
    struct timer hibernation_timer;
    uint32_t pins;
    uint32_t cost_ns; /* of its last turn */
    int16_t resumed_by;
    enum { STRAND_WAITING, STRAND_SCHEDULED, STRAND_ENDED } state : 8;
    enum cancel_reason reason : 8;
    bool hibernating : 1, resumed : 1;
    bool is_low_priority : 1; /* it waits for its turn in the low-priority queue */
    bool dispensable : 1; /* with no memory for a stack it is released unrun, instead of waiting */
    bool may_use_reserve : 1; /* the worker's last spare stack */

    /* What other workers may see. */
    atomic_bool offered; /* it is in a run queue, and nobody may touch it */
    atomic_bool mailed;  /* it is in a mailbox, and must stay alive */
    _Atomic(struct worker *) owner;
    _Atomic uint64_t inspect_ticket; /* 0 unless an inspection waits for it */
    struct strand *next_mailed;
    struct list latches;
    struct supervisor_shard *shard;
    struct link member;
};

struct strand *strand_current(void);

/* A strand that has pins stays on its worker. Each pending op, multishot receive and timer holds
 * one pin. */
static inline void strand_pin(struct strand *strand)
{
    strand->pins++;
}

static inline void strand_unpin(struct strand *strand)
{
    strand->pins--;
}

/* The root fiber calls this just before it returns, to keep the strand until strand_resume, a
 * cancel, or `until_ns`. */
void strand_hibernate(uint64_t until_ns);

/* Does nothing unless the strand hibernates. The strand must be on the caller's worker. */
void strand_resume(struct strand *strand);

/* Does nothing if the work is already deferred; link_remove withdraws it. As for fiber_wake, the
 * strand must be the caller's or pinned to its worker. */
void strand_defer(struct strand *strand, struct deferred *deferred);

/* The hook runs at most once. NULL withdraws it. */
void strand_set_long_wait_hook(struct long_wait_hook *hook);
