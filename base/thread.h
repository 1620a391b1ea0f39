/* What belongs to the calling thread. On a fiber, an answer holds only until the next park. */
#pragma once

#include "base/random.h"

enum { MAX_WORKERS = 256 };

/* The worker's number, from 0: the key to per-worker data. It is 0 before the workers start. */
unsigned thread_index(void);
void thread_set_index(unsigned index);

/* This thread's generator, seeded by the kernel. */
struct random *thread_random(void);
