#include "load/request/body_file.h"

#include "base/file.h"
#include "base/memory.h"
#include "sched/offload.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

/* Once this much is held in all, only tiny files are. */
enum { HELD_TOTAL_LIMIT = 64 << 20, TINY_FILE_LIMIT = 64 << 10 };

static bool is_streamed(const struct body_files *files, const char *path, uint64_t *size)
{
    struct stat status;
    if (strcmp(path, "-") == 0 || stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    *size = (uint64_t)status.st_size;
    return *size >
           (files->held_size < HELD_TOTAL_LIMIT ? HELD_FILE_LIMIT_MIB << 20 : TINY_FILE_LIMIT);
}

static int open_or_hold(struct body_files *files, struct body_file *file, struct problem *why)
{
    if (is_streamed(files, file->path, &file->size)) {
        file->fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
        return file->fd < 0 ? problem_set(why, last_error(), "%s", error_text(last_error())) : 0;
    }
    TRY(file_read_input(file->path, PIPED_BODY_LIMIT_MIB, &file->contents, why));
    file->size = file->contents.size;
    files->held_size += file->size;
    return 0;
}

static void destroy(struct body_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    text_release(&file->contents);
    free(file);
}

const struct body_file *body_file_open(struct body_files *files, const char *path,
                                       struct problem *why)
{
    for (const struct body_file *file = files->first; file; file = file->next)
        if (strcmp(file->path, path) == 0)
            return file;
    struct body_file *file = must(malloc(sizeof *file + strlen(path) + 1));
    *file = (struct body_file){files->first, .fd = -1};
    memcpy(file->path, path, strlen(path) + 1);
    if (open_or_hold(files, file, why) == 0)
        return files->first = file;
    destroy(file);
    return NULL;
}

void body_files_close(struct body_files *files)
{
    for (struct body_file *file; (file = files->first); destroy(file))
        files->first = file->next;
}

struct file_read {
    int fd;
    off_t offset;
    struct iovec room;
};

static int read_blocking(void *argument)
{
    const struct file_read *read = argument;
    ssize_t size = preadv(read->fd, &read->room, 1, read->offset);
    return size < 0 ? -EIO : (int)size;
}

/* A wait for the disk would delay every other request of the worker, and be billed to the server.
 */
int body_file_read(const struct body_file *file, uint64_t offset, char *into, size_t size)
{
    struct file_read read = {file->fd, (off_t)offset, {into, size}};
    ssize_t cached = preadv2(read.fd, &read.room, 1, read.offset, RWF_NOWAIT);
    return cached > 0 ? (int)cached : offload(OFFLOAD_DISK, read_blocking, &read);
}
