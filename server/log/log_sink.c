#include "server/log/log_sink.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/thread.h"
#include "metrics/metric.h"
#include "sched/runtime.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BUFFER_LIMIT = 2 << 20, GATHERING_MS = 10, STALL_CHECK_MS = 100 };

#define LAST_WORDS_NS SECOND

/* The writer holds the lock only to swap the text for an empty one. */
struct worker_lines {
    CACHE_ALIGNED pthread_mutex_t lock;
    struct text lines;
    size_t whole_size; /* before the line that has begun */
};

struct log_sink {
    char *path;
    struct worker_lines *by_worker;
    unsigned lane_count;
    int wakeup_fd;
    atomic_bool reopens;
    _Atomic uint64_t stop_ns; /* NEVER while it runs */
    struct metric *too_slow, *unwritable;

    /* The writer's. */
    pthread_t thread;
    bool has_thread, is_file, is_mid_line;
    int fd;
};

static int open_file(struct log_sink *sink)
{
    int fd = sink->path
                 ? open(sink->path, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0640)
                 : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return last_error();
    if (sink->fd >= 0)
        close(sink->fd);
    struct stat status;
    sink->fd = fd;
    sink->is_file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    return 0;
}

int log_sink_open(struct log_sink **result, const char *path)
{
    struct log_sink *sink = *result = must(malloc(sizeof *sink));
    *sink = (struct log_sink){.path = path ? must(strdup(path)) : NULL,
                              .wakeup_fd = eventfd(0, EFD_CLOEXEC),
                              .stop_ns = NEVER,
                              .fd = -1};
    return sink->wakeup_fd < 0 ? last_error() : open_file(sink);
}

/* A pipe that has any room takes this much without blocking, and without mixing it with the lines
 * of other writers. */
static size_t next_piece(const struct log_sink *sink, struct slice lines)
{
    if (sink->is_file || lines.size <= PIPE_BUF)
        return lines.size;
    const char *last_end = memrchr(lines.data, '\n', PIPE_BUF);
    return last_end ? (size_t)(last_end - lines.data) + 1 : PIPE_BUF;
}

static int await_room(struct log_sink *sink)
{
    while (poll(&(struct pollfd){.fd = sink->fd, .events = POLLOUT}, 1, STALL_CHECK_MS) <= 0)
        if (clock_now() > sink->stop_ns || sink->reopens)
            return -ETIME;
    return 0;
}

/* Leaves in `lines` what it could not write. */
static int write_lines(struct log_sink *sink, struct slice *lines)
{
    while (lines->size > 0) {
        TRY(await_room(sink));
        ssize_t size = write(sink->fd, lines->data, next_piece(sink, *lines));
        if (size < 0 && errno != EAGAIN && errno != EINTR)
            return last_error();
        if (size < 0 && clock_now() > sink->stop_ns)
            return -ETIME;
        if (size > 0) {
            sink->is_mid_line = lines->data[size - 1] != '\n';
            *lines = (struct slice){lines->data + size, lines->size - (size_t)size};
        }
    }
    return 0;
}

static void warn_of_loss(const char *cause)
{
    log_warning_limited("the access log loses lines: %s", cause);
}

/* The count is of the process, as the metric outlives any one sink. */
static void count_loss(struct log_sink *sink, struct slice lines, int error)
{
    static _Atomic uint64_t lost;
    for (; lines.size > 0; lost++)
        slice_split(&lines, '\n');
    metric_set(sink->unwritable, (double)lost);
    warn_of_loss(error == -ETIME ? "its reader has stalled" : error_text(error));
}

static void flush(struct log_sink *sink, struct worker_lines *pending, struct text *spare)
{
    pthread_mutex_lock(&pending->lock);
    struct text full = pending->lines;
    pending->lines = (struct text){spare->data, 0, spare->capacity, false};
    pthread_mutex_unlock(&pending->lock);
    *spare = full;

    struct slice lines = text_slice(&full);
    int result = sink->is_mid_line ? write_lines(sink, &(struct slice)SLICE_INIT("\n")) : 0;
    if (result < 0 || (result = write_lines(sink, &lines)) < 0)
        count_loss(sink, lines, result);
}

static void *write_until_stopped(void *argument)
{
    struct log_sink *sink = argument;
    TEXT(spare);
    for (bool is_last = false; !is_last;) {
        eventfd_read(sink->wakeup_fd, &(eventfd_t){0});
        int result = atomic_exchange(&sink->reopens, false) ? open_file(sink) : 0;
        if (result < 0)
            log_error("cannot reopen the access log: %s; it goes on in the old file",
                      error_text(result));
        is_last = sink->stop_ns != NEVER;
        for (unsigned i = 0; i < sink->lane_count; i++)
            flush(sink, &sink->by_worker[i], &spare);
        poll(NULL, 0, is_last ? 0 : GATHERING_MS);
    }
    return NULL;
}

void log_sink_start(struct log_sink *sink)
{
    sink->too_slow = METRIC_OPEN(METRIC_ACCESS_LOG_DROPPED, "slow");
    sink->unwritable = METRIC_OPEN(METRIC_ACCESS_LOG_DROPPED, "error");
    sink->lane_count = runtime_workers();
    sink->by_worker = must(memory_exclusive(sink->lane_count * sizeof *sink->by_worker));
    for (unsigned i = 0; i < sink->lane_count; i++)
        pthread_mutex_init(&sink->by_worker[i].lock, NULL);
    int error = pthread_create(&sink->thread, NULL, write_until_stopped, sink);
    sink->has_thread = error == 0;
    if (error)
        log_error("the access log gets no thread, and will lose its lines: %s", error_text(-error));
}

static void count_drop(struct log_sink *sink, const char *cause)
{
    metric_add(sink->too_slow, 1);
    warn_of_loss(cause);
}

struct text *log_sink_begin_line(struct log_sink *sink)
{
    struct worker_lines *pending = &sink->by_worker[thread_index()];
    pthread_mutex_lock(&pending->lock);
    pending->whole_size = pending->lines.size;
    if (pending->lines.size < BUFFER_LIMIT)
        return &pending->lines;
    pthread_mutex_unlock(&pending->lock);
    count_drop(sink, "they come faster than they can be written");
    return NULL;
}

void log_sink_end_line(struct log_sink *sink)
{
    struct worker_lines *pending = &sink->by_worker[thread_index()];
    bool is_first = pending->whole_size == 0;
    bool has_failed = pending->lines.failed;
    if (has_failed) {
        pending->lines.size = pending->whole_size;
        pending->lines.failed = false;
    }
    pthread_mutex_unlock(&pending->lock);
    if (has_failed)
        count_drop(sink, error_text(-ENOMEM));
    if (is_first)
        eventfd_write(sink->wakeup_fd, 1);
}

void log_sink_reopen(struct log_sink *sink)
{
    sink->reopens = true;
    eventfd_write(sink->wakeup_fd, 1);
}

static void do_nothing(int number)
{
    (void)number;
}

/* A write can block though there was room: a terminal may have had too little, or standard error
 * may share the pipe. Only a signal ends that, and SIGURG means nothing else to weft. */
static void join_writer(struct log_sink *sink)
{
    for (uint64_t until_ns = sink->stop_ns;; until_ns += STALL_CHECK_MS * MILLISECOND) {
        uint64_t wall_ns = clock_read(CLOCK_REALTIME) + clock_between(clock_now(), until_ns);
        struct timespec until = {(time_t)(wall_ns / SECOND), (long)(wall_ns % SECOND)};
        if (pthread_timedjoin_np(sink->thread, NULL, &until) != ETIMEDOUT)
            return;
        sigaction(SIGURG, &(struct sigaction){.sa_handler = do_nothing}, NULL);
        pthread_kill(sink->thread, SIGURG);
    }
}

void log_sink_stop(struct log_sink *sink)
{
    if (!sink->has_thread)
        return;
    sink->stop_ns = clock_now() + LAST_WORDS_NS;
    eventfd_write(sink->wakeup_fd, 1);
    join_writer(sink);
    sink->has_thread = false;
}

void log_sink_free(struct log_sink *sink)
{
    if (!sink)
        return;
    log_sink_stop(sink);
    for (unsigned i = 0; i < sink->lane_count; i++)
        text_release(&sink->by_worker[i].lines);
    metric_close(sink->too_slow);
    metric_close(sink->unwritable);
    if (sink->fd >= 0)
        close(sink->fd);
    if (sink->wakeup_fd >= 0)
        close(sink->wakeup_fd);
    free(sink->by_worker);
    free(sink->path);
    free(sink);
}
