#include "load/util/output.h"

#include "base/environment.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/thread.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

int output_write_all(int fd, struct slice rest)
{
    while (rest.size > 0) {
        ssize_t size = write(fd, rest.data, rest.size);
        if (size >= 0)
            rest = slice_after(rest, (size_t)size);
        else if (last_error() == -EAGAIN)
            poll(&(struct pollfd){fd, .events = POLLOUT}, 1, -1);
        else
            return last_error();
    }
    return 0;
}

/* Returns the descriptor of a new file in the same folder as `path`. */
static int create_draft(const char *path, struct text *name)
{
    const char *slash = strrchr(path, '/');
    text_format(name, "%.*s.weft-%08x", slash ? (int)(slash + 1 - path) : 0, path,
                (unsigned)random_next(thread_random()));
    int fd = open(must(name->data), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return fd < 0 ? last_error() : fd;
}

/* Of a file that is not there yet, only the folder can be resolved. */
static char *resolve(const char *path)
{
    char *whole = realpath(path, NULL);
    if (whole)
        return whole;
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    TEXT(folder);
    text_format(&folder, "%.*s.", (int)(name - path), path);
    char real[PATH_MAX];
    struct text resolved = {0};
    text_format(&resolved, "%s/%s", realpath(must(folder.data), real) ? real : folder.data, name);
    return must(resolved.data);
}

static int open_file(struct output *output, const char *path)
{
    output->kind = OUTPUT_FILE;
    output->path = resolve(path);
    if (access(path, W_OK) < 0 && last_error() != -ENOENT)
        return last_error();

    TEXT(draft);
    int fd = create_draft(output->path, &draft);
    TRY(fd);
    int result =
        output_write_all(fd, SLICE("\n")); /* a full disk still has room for an empty file */
    close(fd);
    unlink(draft.data);
    return result;
}

static int open_stream(struct output *output, const char *path, bool is_pipe)
{
    int flags = O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY;
    output->fd = open(path, flags | O_NONBLOCK);
    if (output->fd < 0 && last_error() == -ENXIO && is_pipe) {
        log_info("waiting for a program to read the pipe %s", path);
        output->fd = open(path, flags);
    }
    if (output->fd < 0)
        return last_error();
    output->kind = OUTPUT_STREAM;
    return 0;
}

/* Such a path may lead to a regular file, but one that somebody holds open. */
static bool names_descriptor(const char *path)
{
    return slice_starts_with(slice_of(path), SLICE("/dev/fd/")) ||
           slice_starts_with(slice_of(path), SLICE("/proc/")) || strcmp(path, "/dev/stderr") == 0;
}

static bool is_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_open_as(const struct stat *file, int fd)
{
    struct stat opened;
    return fstat(fd, &opened) == 0 && is_same(file, &opened);
}

int output_open(struct output *output, const char *path)
{
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    struct stat file;
    bool exists = stat(path, &file) == 0;
    if (strcmp(path, "-") == 0 || (exists && is_open_as(&file, STDOUT_FILENO))) {
        *output = (struct output){OUTPUT_STANDARD, .fd = STDOUT_FILENO};
        return 0;
    }
    if (names_descriptor(path) || (exists && !S_ISREG(file.st_mode)))
        return open_stream(output, path, exists && S_ISFIFO(file.st_mode));
    return open_file(output, path);
}

static int fill(int fd, struct slice contents)
{
    TRY(output_write_all(fd, contents));
    return fsync(fd) < 0 ? last_error() : 0;
}

static int overwrite(const char *path, struct slice contents)
{
    int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0)
        return last_error();
    int result = fill(fd, contents);
    close(fd);
    return result;
}

static int fill_and_rename(int fd, const char *draft, const char *path, struct slice contents)
{
    struct stat old;
    if (stat(path, &old) == 0)
        fchmod(fd, old.st_mode & ACCESSPERMS);
    TRY(fill(fd, contents));
    return rename(draft, path) < 0 ? last_error() : 0;
}

int output_write(const struct output *output, struct slice contents)
{
    if (output->kind != OUTPUT_FILE)
        return output_write_all(output->fd, contents);
    TEXT(draft);
    int fd = create_draft(output->path, &draft);
    TRY(fd);
    int result = fill_and_rename(fd, draft.data, output->path, contents);
    close(fd);
    if (result < 0)
        unlink(draft.data);
    /* A file that is mounted by itself, as into a container, cannot be replaced. */
    return result == -EBUSY ? overwrite(output->path, contents) : result;
}

int output_write_temporary(struct slice contents, const char *suffix, struct text *path)
{
    text_format(path, "%s/weft-XXXXXX%s", environment_get("TMPDIR") ?: "/tmp", suffix);
    int fd = mkostemps(must(path->data), (int)strlen(suffix), O_CLOEXEC);
    if (fd < 0)
        return last_error();
    int result = fill(fd, contents);
    close(fd);
    if (result < 0)
        unlink(path->data);
    return result;
}

void output_close(struct output *output)
{
    if (output->kind == OUTPUT_STREAM)
        close(output->fd);
    free(output->path);
}

/* A device such as /dev/null takes any number of outputs. */
bool outputs_collide(const struct output *a, const struct output *b)
{
    struct stat file;
    if (a->kind != b->kind)
        return false;
    if (a->kind == OUTPUT_STREAM)
        return fstat(a->fd, &file) == 0 && !S_ISCHR(file.st_mode) && is_open_as(&file, b->fd);
    return a->kind == OUTPUT_STANDARD || (a->kind == OUTPUT_FILE && strcmp(a->path, b->path) == 0);
}

bool output_replaces(const struct output *output, const char *path)
{
    struct stat target, file;
    return output->kind == OUTPUT_FILE && path && stat(output->path, &target) == 0 &&
           stat(path, &file) == 0 && is_same(&target, &file);
}
