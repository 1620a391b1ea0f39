#include "sched/semaphore.h"

#include "sched/latch.h"

struct waiter {
    struct queue_link link;
    struct latch granted;
};

void semaphore_init(struct semaphore *semaphore, uint64_t permits)
{
    pthread_mutex_init(&semaphore->lock, NULL);
    semaphore->permits = permits;
    queue_init(&semaphore->waiters);
}

void semaphore_destroy(struct semaphore *semaphore)
{
    pthread_mutex_destroy(&semaphore->lock);
}

static void hand_on(struct semaphore *semaphore)
{
    struct queue_link *first = queue_first(&semaphore->waiters);
    if (first) {
        queue_remove(first);
        latch_open(&CONTAINER_OF(first, struct waiter, link)->granted);
    } else {
        semaphore->permits++;
    }
}

/* Called with the lock, which it lets go of while it is parked. */
static int wait_in_line(struct semaphore *semaphore, uint64_t until_ns)
{
    struct waiter waiter;
    latch_init(&waiter.granted);
    queue_append(&semaphore->waiters, &waiter.link);

    pthread_mutex_unlock(&semaphore->lock);
    int result = latch_wait(&waiter.granted, "queue", until_ns);
    pthread_mutex_lock(&semaphore->lock);

    if (!latch_is_open(&waiter.granted))
        queue_remove(&waiter.link);
    else if (result < 0)
        hand_on(semaphore);
    return result;
}

int semaphore_acquire(struct semaphore *semaphore, uint64_t until_ns)
{
    int result = 0;
    pthread_mutex_lock(&semaphore->lock);
    if (semaphore->permits > 0)
        semaphore->permits--;
    else
        result = wait_in_line(semaphore, until_ns);
    pthread_mutex_unlock(&semaphore->lock);
    return result;
}

void semaphore_release(struct semaphore *semaphore)
{
    pthread_mutex_lock(&semaphore->lock);
    hand_on(semaphore);
    pthread_mutex_unlock(&semaphore->lock);
}
