#include "load/replay/feed.h"

#include "base/clock.h"
#include "base/memory.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>

enum { QUEUE_REQUESTS = 16384, QUEUE_BYTES = 16 << 20 };

/* A ring with one writer and many readers. `head` and `tail` only grow. */
struct replay_feed {
    struct log_reader *reader;
    pthread_t thread;
    sem_t has_room;
    _Atomic uint64_t wake_at; /* the worker that moves `head` there wakes the thread */
    _Atomic uint64_t length_ns;
    atomic_bool is_stopping, is_starved;

    CACHE_ALIGNED _Atomic uint64_t head;
    CACHE_ALIGNED _Atomic uint64_t tail;
    uint64_t bytes;                        /* of all requests so far */
    uint64_t bytes_before[QUEUE_REQUESTS]; /* the same, for each slot */
    struct logged_request *_Atomic slots[QUEUE_REQUESTS];
};

/* A full queue is left until a quarter of it has gone, so that the thread seldom wakes. */
static void await_room(struct replay_feed *feed)
{
    uint64_t head = feed->head, count = feed->tail - head;
    if (count == 0 || (count < QUEUE_REQUESTS &&
                       feed->bytes - feed->bytes_before[head % QUEUE_REQUESTS] < QUEUE_BYTES))
        return;
    feed->wake_at = head + (count + 3) / 4;
    while (feed->head < feed->wake_at && !feed->is_stopping)
        sem_wait(&feed->has_room);
}

static void append(struct replay_feed *feed, struct logged_request *request)
{
    uint64_t tail = feed->tail;
    feed->bytes_before[tail % QUEUE_REQUESTS] = feed->bytes;
    feed->bytes += logged_request_size(request);
    atomic_store_explicit(&feed->slots[tail % QUEUE_REQUESTS], request, memory_order_relaxed);
    atomic_store_explicit(&feed->tail, tail + 1, memory_order_release);
}

static void *read_ahead(void *argument)
{
    struct replay_feed *feed = argument;
    for (int result = 0; result != -ENODATA && !feed->is_stopping; await_room(feed)) {
        struct logged_request *request;
        result = log_reader_next(feed->reader, &request);
        if (result == 0)
            append(feed, request);
        if (feed->is_starved != (result == -EAGAIN))
            feed->is_starved = result == -EAGAIN;
    }
    feed->length_ns = log_reader_findings(feed->reader)->last_due_ns;
    return NULL;
}

/* Signals are for the thread that waits for them. */
struct replay_feed *replay_feed_start(struct log_reader *reader)
{
    struct replay_feed *feed = must(memory_exclusive(sizeof *feed));
    feed->reader = reader;
    feed->length_ns = NEVER;
    sem_init(&feed->has_room, 0, 0);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&feed->thread, NULL, read_ahead, feed);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!error)
        return feed;
    free(feed);
    return NULL;
}

void replay_feed_stop(struct replay_feed *feed)
{
    feed->is_stopping = true;
    log_reader_cancel(feed->reader);
    sem_post(&feed->has_room);
    pthread_join(feed->thread, NULL);
    for (struct logged_request *request; replay_feed_take(feed, &request) == 0;)
        free(request);
    sem_destroy(&feed->has_room);
    free(feed);
}

/* The slot is read first, because the thread may fill it again as soon as `head` has moved on. */
int replay_feed_take(struct replay_feed *feed, struct logged_request **request)
{
    uint64_t head = feed->head;
    struct logged_request *first;
    do {
        if (head == feed->tail)
            return replay_feed_is_spent(feed) ? -ENODATA : feed->is_starved ? -EAGAIN : -EBUSY;
        first = feed->slots[head % QUEUE_REQUESTS];
    } while (!atomic_compare_exchange_weak(&feed->head, &head, head + 1));
    if (head + 1 == feed->wake_at)
        sem_post(&feed->has_room);
    *request = first;
    return 0;
}

bool replay_feed_is_spent(const struct replay_feed *feed)
{
    return feed->length_ns != NEVER && feed->head == feed->tail;
}

uint64_t replay_feed_length(const struct replay_feed *feed)
{
    return feed->length_ns;
}
