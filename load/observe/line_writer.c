#include "load/observe/line_writer.h"

#include "base/clock.h"
#include "base/memory.h"
#include "load/util/output.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

/* The thread looks for lines this often. To wake it would cost the workers a system call. */
#define PERIOD_NS (20 * MILLISECOND)
#define LONGEST_STALL_NS (3 * SECOND)

struct line_writer {
    int fd;
    bool owns_fd;
    pthread_t thread;
    struct text taken; /* the thread's own */

    pthread_mutex_t lock; /* for all that follows */
    pthread_cond_t changed;
    struct text waiting;
    size_t backlog_size;    /* with what the thread has taken */
    uint64_t backlog_lines; /* the same */
    struct line_losses losses;
    bool is_given_up; /* the backlog has been counted as lost, and so will all later lines be */
};

static void await_change(struct line_writer *writer)
{
    uint64_t until_ns = clock_after(clock_now(), PERIOD_NS);
    struct timespec until = {(time_t)(until_ns / SECOND), (long)(until_ns % SECOND)};
    pthread_cond_clockwait(&writer->changed, &writer->lock, CLOCK_MONOTONIC, &until);
}

static void give_up(struct line_writer *writer)
{
    writer->is_given_up = true;
    writer->losses.count += writer->backlog_lines;
    writer->backlog_lines = 0;
    pthread_cond_broadcast(&writer->changed);
}

/* Whole lines, and no more than a pipe takes in one step, so that no reader gets half a line. */
static struct slice first_piece(struct slice text)
{
    const char *end = memrchr(text.data, '\n', MIN(text.size, PIPE_BUF));
    end = end ?: memchr(text.data, '\n', text.size);
    return slice_first(text, (size_t)(end - text.data) + 1);
}

static uint64_t count_lines(struct slice text)
{
    uint64_t count = 0;
    for (; text.size > 0; count++)
        slice_split(&text, '\n');
    return count;
}

/* Called with the lock, and lets go of it meanwhile. */
static void write_waiting(struct line_writer *writer)
{
    struct text emptied = {writer->taken.data, .capacity = writer->taken.capacity};
    writer->taken = writer->waiting;
    writer->waiting = emptied;
    for (struct slice rest = text_slice(&writer->taken); rest.size > 0 && !writer->is_given_up;) {
        pthread_mutex_unlock(&writer->lock);
        struct slice piece = first_piece(rest);
        uint64_t lines = count_lines(piece);
        int error = output_write_all(writer->fd, piece);
        rest = slice_after(rest, piece.size);
        pthread_mutex_lock(&writer->lock);
        if (error < 0) {
            writer->losses.error = error;
            give_up(writer);
        } else if (!writer->is_given_up) {
            writer->backlog_size -= piece.size;
            writer->backlog_lines -= lines;
        }
    }
}

static void *write_until_given_up(void *argument)
{
    struct line_writer *writer = argument;
    pthread_mutex_lock(&writer->lock);
    while (!writer->is_given_up) {
        write_waiting(writer);
        pthread_cond_broadcast(&writer->changed);
        if (!writer->is_given_up)
            await_change(writer);
    }
    pthread_mutex_unlock(&writer->lock);
    return NULL;
}

/* Signals are for the thread that waits for them. */
static int start_thread(struct line_writer *writer)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&writer->thread, NULL, write_until_given_up, writer);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return -error;
}

static void destroy(struct line_writer *writer)
{
    if (writer->owns_fd)
        close(writer->fd);
    text_release(&writer->taken);
    text_release(&writer->waiting);
    free(writer);
}

int line_writer_open(struct line_writer **opened, const struct output *output)
{
    bool is_file = output->kind == OUTPUT_FILE;
    int fd =
        is_file ? open(output->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666) : output->fd;
    if (fd < 0)
        return last_error();
    struct line_writer *writer = must(malloc(sizeof *writer));
    *writer = (struct line_writer){fd, is_file, .lock = PTHREAD_MUTEX_INITIALIZER,
                                   .changed = PTHREAD_COND_INITIALIZER};
    int error = start_thread(writer);
    if (error < 0)
        destroy(writer);
    else
        *opened = writer;
    return error;
}

void line_writer_add(struct line_writer *writer, const struct text *line)
{
    pthread_mutex_lock(&writer->lock);
    if (!line->failed && !writer->is_given_up && writer->backlog_size < LINE_BACKLOG_MIB << 20 &&
        text_make_room(&writer->waiting, line->size)) {
        text_add(&writer->waiting, text_slice(line));
        writer->backlog_size += line->size;
        writer->backlog_lines++;
    } else {
        writer->waiting.failed = false;
        writer->losses.count++;
    }
    pthread_mutex_unlock(&writer->lock);
}

static bool is_interrupted(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 &&
           (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM));
}

struct line_losses line_writer_flush(struct line_writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    pthread_cond_broadcast(&writer->changed);
    for (uint64_t progressed_ns = clock_now(); writer->backlog_lines > 0;) {
        uint64_t before = writer->backlog_lines;
        await_change(writer);
        if (writer->backlog_lines < before)
            progressed_ns = clock_now();
        if (clock_now() - progressed_ns > LONGEST_STALL_NS || is_interrupted())
            give_up(writer);
    }
    struct line_losses losses = writer->losses;
    writer->losses.count = 0;
    pthread_mutex_unlock(&writer->lock);
    return losses;
}

void line_writer_close(struct line_writer *writer)
{
    if (!writer)
        return;
    pthread_mutex_lock(&writer->lock);
    bool may_be_stuck = writer->backlog_size > 0 && writer->losses.error == 0;
    give_up(writer);
    pthread_mutex_unlock(&writer->lock);
    if (may_be_stuck) {
        pthread_detach(writer->thread);
        return;
    }
    pthread_join(writer->thread, NULL);
    destroy(writer);
}
