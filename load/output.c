#include "load/output.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/thread.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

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
    close(fd);
    unlink(draft.data);
    return 0;
}

static int open_stream(struct output *output, const char *path)
{
    output->fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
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

static bool is_standard_output(const struct stat *file)
{
    struct stat standard;
    return fstat(STDOUT_FILENO, &standard) == 0 && standard.st_dev == file->st_dev &&
           standard.st_ino == file->st_ino;
}

int output_open(struct output *output, const char *path)
{
    struct stat file;
    bool exists = stat(path, &file) == 0;
    if (strcmp(path, "-") == 0 || (exists && is_standard_output(&file))) {
        *output = (struct output){OUTPUT_STANDARD, .fd = STDOUT_FILENO};
        return 0;
    }
    if (names_descriptor(path) || (exists && !S_ISREG(file.st_mode)))
        return open_stream(output, path);
    return open_file(output, path);
}

static int write_all(int fd, struct slice rest)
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

static int fill_and_rename(int fd, const char *draft, const char *path, struct slice contents)
{
    struct stat old;
    if (stat(path, &old) == 0)
        fchmod(fd, old.st_mode & ACCESSPERMS);
    TRY(write_all(fd, contents));
    return fsync(fd) < 0 || rename(draft, path) < 0 ? last_error() : 0;
}

int output_write(const struct output *output, struct slice contents)
{
    if (output->kind != OUTPUT_FILE)
        return write_all(output->fd, contents);
    TEXT(draft);
    int fd = create_draft(output->path, &draft);
    TRY(fd);
    int result = fill_and_rename(fd, draft.data, output->path, contents);
    close(fd);
    if (result < 0)
        unlink(draft.data);
    return result;
}

void output_close(struct output *output)
{
    if (output->kind == OUTPUT_STREAM)
        close(output->fd);
    free(output->path);
}

bool outputs_collide(const struct output *a, const struct output *b)
{
    if (a->kind != b->kind)
        return false;
    return a->kind == OUTPUT_STANDARD || (a->kind == OUTPUT_FILE && strcmp(a->path, b->path) == 0);
}
