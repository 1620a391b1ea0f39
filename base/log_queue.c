#include "base/log_queue.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

enum { QUEUE_LIMIT = 1 << 20 };

static struct {
    pthread_mutex_t lock;
    pthread_cond_t added, progressed;
    struct text waiting;
    size_t unwritten_size; /* with what the thread has taken */
    uint64_t dropped_lines;
    bool is_busy; /* from an addition until the thread has nothing left to write or report */
    void (*report)(uint64_t dropped_lines); /* NULL until there is a thread */
} queue = {.lock = PTHREAD_MUTEX_INITIALIZER,
           .added = PTHREAD_COND_INITIALIZER,
           .progressed = PTHREAD_COND_INITIALIZER};

void log_write_directly(struct slice text)
{
    while (text.size > 0) {
        ssize_t size = write(STDERR_FILENO, text.data, text.size);
        if (size > 0)
            text = slice_after(text, (size_t)size);
        else if (last_error() == -EAGAIN)
            poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, -1);
        else if (last_error() != -EINTR)
            return;
    }
}

/* A pipe takes this much without mixing it with the lines of other writers. */
static struct slice first_piece(struct slice text)
{
    const char *last_end = text.size > PIPE_BUF ? memrchr(text.data, '\n', PIPE_BUF) : NULL;
    return slice_first(text, last_end ? (size_t)(last_end - text.data) + 1 : PIPE_BUF);
}

/* This and the next are called with the lock, and let go of it meanwhile. */
static void write_waiting(void)
{
    TEXT(taken);
    taken = queue.waiting;
    queue.waiting = (struct text){0};
    for (struct slice rest = text_slice(&taken); rest.size > 0;) {
        struct slice piece = first_piece(rest);
        rest = slice_after(rest, piece.size);
        pthread_mutex_unlock(&queue.lock);
        log_write_directly(piece);
        pthread_mutex_lock(&queue.lock);
        queue.unwritten_size -= piece.size;
        pthread_cond_broadcast(&queue.progressed);
    }
}

static void report_dropped(void)
{
    uint64_t count = queue.dropped_lines;
    queue.dropped_lines = 0;
    pthread_mutex_unlock(&queue.lock);
    queue.report(count);
    pthread_mutex_lock(&queue.lock);
}

static void *write_for_ever(void *unused)
{
    pthread_mutex_lock(&queue.lock);
    for (;;) {
        while (!queue.is_busy)
            pthread_cond_wait(&queue.added, &queue.lock);
        write_waiting();
        if (queue.dropped_lines > 0)
            report_dropped();
        queue.is_busy = queue.waiting.size > 0 || queue.dropped_lines > 0;
        pthread_cond_broadcast(&queue.progressed);
    }
    return unused;
}

/* Signals are for the threads that wait for them. */
int log_queue_start(void (*report)(uint64_t dropped_lines))
{
    if (queue.report)
        return 0;
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread, NULL, write_for_ever, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        return -error;
    pthread_detach(thread);
    queue.report = report;
    return 0;
}

void log_queue_add(struct slice text)
{
    pthread_mutex_lock(&queue.lock);
    if (queue.unwritten_size < QUEUE_LIMIT && text_make_room(&queue.waiting, text.size)) {
        text_add(&queue.waiting, text);
        queue.unwritten_size += text.size;
    } else {
        queue.waiting.failed = false;
        for (; text.size > 0; queue.dropped_lines++)
            slice_split(&text, '\n');
    }
    queue.is_busy = true;
    pthread_cond_signal(&queue.added);
    pthread_mutex_unlock(&queue.lock);
}

bool log_queue_is_empty(void)
{
    pthread_mutex_lock(&queue.lock);
    bool is_empty = !queue.is_busy;
    pthread_mutex_unlock(&queue.lock);
    return is_empty;
}

void log_queue_flush(uint64_t stall_limit_ns)
{
    pthread_mutex_lock(&queue.lock);
    for (int error = 0; queue.is_busy && error == 0;) {
        uint64_t until_ns = clock_after(clock_now(), stall_limit_ns);
        struct timespec until = {(time_t)(until_ns / SECOND), (long)(until_ns % SECOND)};
        error = pthread_cond_clockwait(&queue.progressed, &queue.lock, CLOCK_MONOTONIC, &until);
    }
    pthread_mutex_unlock(&queue.lock);
}
