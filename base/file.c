#include "base/file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LEAST_ROOM = 16 << 10, WRITER_WAIT_MS = 3000 };

static bool await_input(int fd, int timeout_ms)
{
    return poll(&(struct pollfd){fd, .events = POLLIN}, 1, timeout_ms) != 0;
}

static int read_to_end(int fd, size_t limit, struct text *into)
{
    while (into->size <= limit) {
        if (!text_make_room(into, LEAST_ROOM))
            return -ENOMEM;
        size_t room = MIN(into->capacity - 1, limit + 1) - into->size;
        ssize_t size = read(fd, into->data + into->size, room);
        into->size += (size_t)MAX(size, 0);
        into->data[into->size] = '\0';
        if (size == 0)
            return 0;
        if (size < 0 && last_error() == -EAGAIN)
            await_input(fd, -1);
        else if (size < 0 && last_error() != -EINTR)
            return last_error();
    }
    return -EFBIG;
}

/* A pipe that has no writer reads as empty, so only the wait before it tells the two apart. */
static int read_pipe(int fd, size_t limit, struct text *into)
{
    size_t earlier_size = into->size;
    bool stirred = await_input(fd, WRITER_WAIT_MS);
    TRY(read_to_end(fd, limit, into));
    return stirred || into->size > earlier_size || await_input(fd, 0) ? 0 : -EPIPE;
}

static int read_descriptor(int fd, size_t limit, struct text *into)
{
    struct stat file;
    if (fstat(fd, &file) < 0)
        return last_error();
    if (S_ISFIFO(file.st_mode))
        return read_pipe(fd, limit, into);
    if ((uint64_t)file.st_size > limit)
        return -EFBIG;
    return text_make_room(into, (size_t)file.st_size + LEAST_ROOM) ? read_to_end(fd, limit, into)
                                                                   : -ENOMEM;
}

static int explain(int result, size_t limit_mib, struct problem *why)
{
    if (result == -EFBIG)
        return problem_set(why, result, "the file is larger than %zu MiB", limit_mib);
    if (result == -EPIPE)
        return problem_set(why, result, "it is a pipe that no program writes to");
    return result < 0 ? problem_set(why, result, "%s", error_text(result)) : 0;
}

int file_read(const char *path, size_t limit_mib, struct text *into, struct problem *why)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0)
        return explain(last_error(), limit_mib, why);
    int result = read_descriptor(fd, limit_mib << 20, into);
    close(fd);
    return explain(result, limit_mib, why);
}

int file_read_input(const char *path, size_t limit_mib, struct text *into, struct problem *why)
{
    if (strcmp(path, "-") != 0)
        return file_read(path, limit_mib, into, why);
    return explain(read_descriptor(STDIN_FILENO, limit_mib << 20, into), limit_mib, why);
}
