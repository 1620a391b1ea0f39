/* A counting semaphore for fibers on any worker. Waiters are served in order of arrival. */
#pragma once

#include "base/macros.h"
#include "base/queue.h"

#include <pthread.h>
#include <stdint.h>

struct semaphore {
    pthread_mutex_t lock;
    uint64_t permits;
    struct queue waiters;
};

void semaphore_init(struct semaphore *semaphore, uint64_t permits);
void semaphore_destroy(struct semaphore *semaphore);

/* May park. Holds a permit if it returns 0, and only then. */
MUST_CHECK int semaphore_acquire(struct semaphore *semaphore, uint64_t until_ns);
void semaphore_release(struct semaphore *semaphore);
