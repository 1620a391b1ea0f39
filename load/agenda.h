/* Hands out the cycles of a run, each exactly once, to workers that share nothing else. It reads no
 * clock and never parks. */
#pragma once

#include "load/workload.h"

#include <stdatomic.h>

/* A phase's place in time. Each begins at the end of the one before. */
struct stage {
    uint64_t start_ns, end_ns; /* a counted phase ends NEVER */
    CACHE_ALIGNED _Atomic uint64_t next_cycle;
};

struct agenda {
    const struct workload *workload;
    struct stage *stages;     /* for each phase */
    _Atomic uint64_t stop_ns; /* when the run was interrupted, or NEVER */
};

void agenda_init(struct agenda *agenda, const struct workload *workload, uint64_t start_ns);
void agenda_release(struct agenda *agenda);

/* When the last phase ends, or NEVER. */
uint64_t agenda_end(const struct agenda *agenda);

/* No more cycles are handed out. Only the first call counts. */
void agenda_stop(struct agenda *agenda, uint64_t now_ns);

/* Once no worker claims any more: the ops of a phase that came due and were never claimed. */
struct backlog agenda_backlog(const struct agenda *agenda, size_t phase_index);

/* One worker's place in the agenda. */
struct bookmark {
    struct agenda *agenda;
    unsigned first_connection, connections; /* the worker's share */
    size_t phase_index;
    struct schedule schedule;
    uint64_t next_cycle, cycle_limit; /* claimed in advance, in a closed loop */
};

struct ticket {
    size_t phase_index;
    uint64_t cycle;
    uint64_t due_ns;
};

void bookmark_init(struct bookmark *bookmark, struct agenda *agenda, unsigned worker_index);

/* Claims the next op for a connection that is free, or returns false if there are no more. With a
 * rate it may be due at any time, and in a closed loop it is due at once. */
MUST_CHECK bool bookmark_claim(struct bookmark *bookmark, uint64_t now_ns, struct ticket *ticket);
