/* Signals as something that a fiber waits for. */
#pragma once

#include "base/macros.h"

#include <signal.h>
#include <stdint.h>

struct signals {
    int fd;
};

/* Blocks the listed signals, so call it before runtime_run: threads inherit the mask. They stay
 * blocked for good. The list ends with 0. */
void signals_block(const int *numbers);

/* The same, and lets fibers wait for them. */
MUST_CHECK int signals_open(struct signals *signals, const int *numbers);
void signals_close(struct signals *signals);

/* Parks. Returns the number of the next signal. */
MUST_CHECK int signals_wait(struct signals *signals, uint64_t until_ns);
