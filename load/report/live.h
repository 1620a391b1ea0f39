/* What a run shows on standard error while it lasts. For a fiber of the run's main strand. */
#pragma once

#include "load/result/result.h"

struct live;

struct live_frame {
    enum { LIVE_WAITING, LIVE_RUNNING, LIVE_DRAINING, LIVE_INTERRUPTED } state;
    const struct phase *phase;
    const struct phase_result *so_far; /* of that phase; NULL while waiting for --start-at */
    unsigned serial;                   /* changes with each phase, and each trial of a search */
    uint64_t elapsed_ns;               /* in the phase */
    uint64_t left_ns;                  /* of it or of the wait; NEVER if it ends by a count */
    uint64_t cycles;                   /* that count, for this shard; or UNLIMITED */
    double rate;                       /* asked of this shard at present; or 0 */
    unsigned concurrency;
    unsigned users; /* of this shard at present; 0 in a phase that has none */
};

struct live *live_create(void);

/* For a run that prints other things meanwhile: no frame is shown. */
void live_silence(struct live *live);

/* How often it wants a frame. Making one costs the workers a little. */
uint64_t live_period(const struct live *live);

void live_show(struct live *live, const struct live_frame *frame);

/* Takes the view off the screen, so that a line can be logged. The next frame brings it back. */
void live_erase(struct live *live);
void live_destroy(struct live *live);
