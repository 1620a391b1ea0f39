/* One line on standard error, redrawn while a run lasts. It shows only on a terminal. */
#pragma once

#include "load/agenda.h"

#define PROGRESS_PERIOD_NS (500 * MILLISECOND)

struct progress_sample {
    uint64_t at_ns;
    uint64_t ended, failed; /* recorded ops so far */
};

struct progress {
    const struct agenda *agenda;
    bool visible;
    struct progress_sample last;
};

void progress_init(struct progress *progress, const struct agenda *agenda);
void progress_draw(struct progress *progress, struct progress_sample sample);
void progress_erase(const struct progress *progress);
