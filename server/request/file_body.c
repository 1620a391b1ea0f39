#include "server/request/file_body.h"

#include "base/log.h"
#include "sched/offload.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    PIECE_SIZE = 128 << 10,
    SENDFILE_LEAST_SIZE = 32 << 10,
    WINDOW_SIZE = 2 << 20,
};

/* How long pages that were just read are taken to stay in the page cache. */
#define CACHED_NS SECOND
#define APPEND_NS (100 * MILLISECOND)

struct file_read {
    int fd;
    uint64_t offset;
    size_t size;
    char *into;
};

enum file_change open_file_change(const struct open_file *file)
{
    struct statx now;
    if (statx(file->fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_SIZE | STATX_MTIME, &now) < 0)
        return FILE_REWRITTEN;
    if (now.stx_size == file->size && now.stx_mtime.tv_sec == file->modified.tv_sec &&
        now.stx_mtime.tv_nsec == file->modified.tv_nsec)
        return FILE_UNCHANGED;
    return now.stx_size > file->size ? FILE_GROWN : FILE_REWRITTEN;
}

/* A file that has grown is taken for a log, whose earlier bytes stay. An append changes the time
 * before the size, so a file that seems rewritten gets a moment to grow. */
static int check_not_rewritten(struct exchange *exchange, const struct open_file *file)
{
    if (LIKELY(open_file_change(file) != FILE_REWRITTEN))
        return 0;
    TRY(fiber_sleep_until(fiber_after(APPEND_NS)));
    return open_file_change(file) == FILE_REWRITTEN ? exchange_fail_on_file(exchange, -ENODATA) : 0;
}

int exchange_fail_on_file(struct exchange *exchange, int error)
{
    if (error == -ECANCELED || error == -ETIMEDOUT)
        return error;
    const char *cause = error == -ENODATA ? "The file changed while it was sent"
                        : error == -EBUSY ? "Too many requests wait for the disk"
                                          : error_text(error);
    log_warning_limited("route %s: cannot read a file: %s", exchange->outcome.route_name, cause);
    return exchange_fail(exchange, FAILURE_FILE_ERROR, cause);
}

/* -ETIMEDOUT, as from a network's disk, is kept for the scope's deadline. */
static int outcome_of_read(ssize_t size)
{
    if (size >= 0)
        return size > 0 ? (int)size : -ENODATA;
    return last_error() == -ETIMEDOUT ? -EIO : last_error();
}

static int read_blocking(void *argument)
{
    const struct file_read *read = argument;
    return outcome_of_read(pread(read->fd, read->into, read->size, (off_t)read->offset));
}

static int read_piece(struct file_read *read)
{
    struct iovec room = {read->into, read->size};
    ssize_t size = preadv2(read->fd, &room, 1, (off_t)read->offset, RWF_NOWAIT);
    return size > 0 ? (int)size : offload(OFFLOAD_DISK, read_blocking, read);
}

static int write_copied(struct exchange *exchange, const struct open_file *file, uint64_t offset,
                        uint64_t end)
{
    AT_EXIT(buffer_give) struct buffer *buffer = buffer_take(MIN(end - offset, PIECE_SIZE));
    if (!buffer)
        return -ENOMEM;
    while (offset < end) {
        TRY(fiber_safepoint());
        int size = read_piece(
            &(struct file_read){file->fd, offset, MIN(end - offset, PIECE_SIZE), buffer->data});
        if (size < 0)
            return exchange_fail_on_file(exchange, size);
        TRY(check_not_rewritten(exchange, file));
        TRY(exchange_write_body(exchange, (struct slice){buffer->data, (size_t)size}));
        offset += (uint64_t)size;
    }
    return 0;
}

/* Brings a part into the page cache. Unlike readahead(2), this waits until the pages are there. */
static int prefetch(void *argument)
{
    const struct file_read *read = argument;
    int sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (sink < 0)
        return last_error();
    off_t offset = (off_t)read->offset;
    int result = outcome_of_read(sendfile(sink, read->fd, &offset, read->size));
    close(sink);
    return result;
}

/* sendfile cannot be told not to wait for the disk, so a thread of the pool reads each window just
 * before it. The responses of a file share the first window, so most hot files need no thread.
 * Returns how many bytes from `offset` on are cached, and sets until when. */
static int cache_window(struct open_file *file, uint64_t offset, uint64_t end, uint64_t *until_ns)
{
    bool is_start = offset < WINDOW_SIZE;
    *until_ns = is_start ? atomic_load(&file->start_cached_until_ns) : 0;
    if (*until_ns <= fiber_now()) {
        struct file_read window = {file->fd, is_start ? 0 : offset,
                                   .size = is_start ? WINDOW_SIZE : MIN(end - offset, WINDOW_SIZE)};
        TRY(offload(OFFLOAD_DISK, prefetch, &window));
        *until_ns = fiber_after(CACHED_NS);
        if (is_start)
            atomic_store(&file->start_cached_until_ns, *until_ns);
    }
    return (int)MIN(end - offset, is_start ? WINDOW_SIZE - offset : WINDOW_SIZE);
}

/* It stops early where a window cannot be cached: a plain read then succeeds, or names the cause.
 */
static int write_uncopied(struct exchange *exchange, struct open_file *file, uint64_t *offset,
                          uint64_t end)
{
    while (*offset < end) {
        uint64_t until_ns;
        int cached_size = cache_window(file, *offset, end, &until_ns);
        if (cached_size < 0)
            break;
        for (uint64_t window_end = *offset + (uint64_t)cached_size;
             *offset < window_end && fiber_now() < until_ns;) {
            TRY(fiber_safepoint());
            TRY(check_not_rewritten(exchange, file));
            ssize_t sent = exchange_send_file(exchange, file->fd, *offset, window_end - *offset);
            if (sent < 0)
                return exchange_fail_on_file(exchange, (int)sent);
            *offset += (uint64_t)sent;
        }
    }
    return 0;
}

int exchange_write_file(struct exchange *exchange, struct open_file *file, uint64_t offset,
                        uint64_t size)
{
    uint64_t end = offset + size;
    if (exchange->channel->write_ended)
        return 0;
    if (size >= SENDFILE_LEAST_SIZE && !exchange_has_writer(exchange) &&
        h1_can_send_file(exchange->channel, size))
        TRY(write_uncopied(exchange, file, &offset, end));
    return offset < end ? write_copied(exchange, file, offset, end) : 0;
}
