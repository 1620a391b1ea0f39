#include "server/proxy/spool.h"

#include "sched/offload.h"
#include "sched/scope.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { READ_SIZE = 64 << 10, TRIM_STEP = 256 << 10 };

/* Of the whole process, so that the bounds hold across reloads. */
static _Atomic uint64_t bytes_in_use[BUFFER_PARTLY];

static bool reserve(const struct spool *spool, enum buffer_place place, uint64_t size,
                    uint64_t limit)
{
    uint64_t used = bytes_in_use[place];
    do {
        if (used + size > limit)
            return false;
    } while (!atomic_compare_exchange_weak(&bytes_in_use[place], &used, used + size));
    metric_add(buffer_policy_metrics(spool->policy)->bytes[place], (int64_t)size);
    return true;
}

static void unreserve(const struct spool *spool, enum buffer_place place, uint64_t size)
{
    if (size == 0)
        return;
    bytes_in_use[place] -= size;
    metric_add(buffer_policy_metrics(spool->policy)->bytes[place], -(int64_t)size);
}

static bool grow_memory(struct spool *spool, size_t needed)
{
    uint64_t limit = spool->policy->upstream->buffer.memory;
    size_t capacity = MIN(MAX(needed, 2 * spool->memory_capacity), limit);
    size_t growth = capacity - spool->memory_capacity;
    if (needed > limit || !reserve(spool, BUFFER_IN_MEMORY, growth, spool->policy->storage->memory))
        return false;
    char *memory = realloc(spool->memory, capacity);
    if (!memory) {
        unreserve(spool, BUFFER_IN_MEMORY, growth);
        return false;
    }
    spool->memory = memory;
    spool->memory_capacity = capacity;
    return true;
}

bool spool_append_in_memory(struct spool *spool, struct slice piece)
{
    size_t needed = spool->memory_size + piece.size;
    if (needed > spool->memory_capacity && !grow_memory(spool, needed))
        return false;
    slice_put(spool->memory + spool->memory_size, piece);
    spool->memory_size = needed;
    return true;
}

int spool_open_file(const char *directory)
{
    int fd = open(directory, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    return fd < 0 ? last_error() : fd;
}

static int write_at(int fd, struct slice bytes, uint64_t offset)
{
    for (size_t done = 0; done < bytes.size;) {
        ssize_t size = pwrite(fd, bytes.data + done, bytes.size - done, (off_t)(offset + done));
        if (size < 0)
            return last_error();
        done += (size_t)size;
    }
    return 0;
}

struct write_job {
    const char *directory;
    int fd;
    uint64_t offset;
    struct slice first, second;
};

static int run_write(void *argument)
{
    struct write_job *job = argument;
    if (job->fd < 0) {
        int fd = spool_open_file(job->directory);
        TRY(fd);
        job->fd = fd;
    }
    int result = write_at(job->fd, job->first, job->offset);
    if (result == 0)
        result = write_at(job->fd, job->second, job->offset + job->first.size);
    if (result < 0)
        IGNORE(ftruncate(job->fd, (off_t)job->offset));
    return result;
}

static int refuse(struct spool *spool, const char *cause)
{
    const struct buffer_policy *policy = spool->policy;
    spool->cause = cause;
    log_warning_limited("upstream %s: cannot buffer a body in %s: %s", policy->upstream->name,
                        policy->directory, cause);
    return -ENOSPC;
}

int spool_check_size(struct spool *spool, uint64_t size)
{
    const struct buffer_policy *policy = spool->policy;
    uint64_t in_memory = MIN(policy->upstream->buffer.memory, policy->storage->memory);
    return size > in_memory && size - in_memory > policy->storage->disk
               ? refuse(spool, "The body is larger than buffers.disk")
               : 0;
}

/* A request that finds no room fails, while a response only slows down. So slow readers cannot
 * take the last quarter. */
static uint64_t disk_limit(const struct spool *spool, enum buffer_direction direction)
{
    uint64_t disk = spool->policy->storage->disk;
    return direction == BUFFER_RESPONSE ? disk - disk / 4 : disk;
}

/* The memory is written too and then used again, so that small pieces share a write. */
int spool_append_to_file(struct spool *spool, enum buffer_direction direction, struct slice piece)
{
    uint64_t size = spool->memory_size + piece.size;
    if (!reserve(spool, BUFFER_IN_FILE, size, disk_limit(spool, direction)))
        return refuse(spool, "The limit of buffers.disk is reached");
    struct write_job job = {spool->policy->directory,
                            spool->fd,
                            spool->file_size,
                            {spool->memory, spool->memory_size},
                            piece};
    int result = offload(OFFLOAD_DISK, run_write, &job);
    spool->fd = job.fd;
    if (result < 0) {
        unreserve(spool, BUFFER_IN_FILE, size);
        TRY(scope_check());
        return refuse(spool, error_text(result));
    }
    spool->file_size += size;
    spool->memory_size = 0;
    return 0;
}

struct range_job {
    int fd;
    uint64_t offset, size;
    char *into;
};

static int run_read(void *argument)
{
    const struct range_job *job = argument;
    ssize_t size = pread(job->fd, job->into, job->size, (off_t)job->offset);
    return size < 0 ? last_error() : (uint64_t)size < job->size ? -EIO : 0;
}

ssize_t spool_read(struct spool *spool, struct spool_reader *reader)
{
    buffer_give(&reader->buffer);
    uint64_t position = reader->position;
    bool is_in_file = position < spool->file_size;
    size_t size = MIN((is_in_file ? spool->file_size : spool_size(spool)) - position, READ_SIZE);
    if (size == 0)
        return 0;
    char *into = buffer_reserve(&reader->buffer, size);
    if (!into)
        return -ENOMEM;
    if (is_in_file)
        TRY(offload(OFFLOAD_DISK, run_read, &(struct range_job){spool->fd, position, size, into}));
    else
        memcpy(into, spool->memory + (position - spool->file_size), size);
    reader->buffer->end += (uint32_t)size;
    reader->position += size;
    return (ssize_t)size;
}

static int run_punch(void *argument)
{
    const struct range_job *job = argument;
    int mode = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
    return fallocate(job->fd, mode, (off_t)job->offset, (off_t)job->size) < 0 ? last_error() : 0;
}

/* Space that cannot be freed goes on counting, until the file is closed. */
void spool_trim_file(struct spool *spool, const struct spool_reader *reader)
{
    uint64_t end = MIN(reader->position, spool->file_size) / TRIM_STEP * TRIM_STEP;
    struct range_job job = {spool->fd, spool->file_freed, .size = end - spool->file_freed};
    if (job.size == 0 || offload(OFFLOAD_DISK, run_punch, &job) < 0)
        return;
    spool->file_freed = end;
    unreserve(spool, BUFFER_IN_FILE, job.size);
}

/* It moves no more bytes than it drops, so the cost stays linear. */
void spool_trim_memory(struct spool *spool, struct spool_reader *reader)
{
    if (reader->position <= spool->file_size)
        return;
    size_t dropped = reader->position - spool->file_size, left = spool->memory_size - dropped;
    if (left > dropped)
        return;
    memmove(spool->memory, spool->memory + dropped, left);
    spool->memory_size = left;
    reader->position = spool->file_size;
}

static int run_close(void *fd)
{
    close(*(int *)fd);
    return 0;
}

void spool_release(struct spool *spool)
{
    free(spool->memory);
    unreserve(spool, BUFFER_IN_MEMORY, spool->memory_capacity);
    if (spool->fd >= 0) {
        /* Closing deletes the file, which takes long for a large one. */
        SHIELD(closing);
        if (offload(OFFLOAD_DISK, run_close, &spool->fd) < 0)
            close(spool->fd);
        unreserve(spool, BUFFER_IN_FILE, spool->file_size - spool->file_freed);
    }
    *spool = spool_of(spool->policy);
}

void spool_count(const struct spool *spool, enum buffer_direction direction, bool met_bound)
{
    enum buffer_place place = met_bound              ? BUFFER_PARTLY
                              : spool->file_size > 0 ? BUFFER_IN_FILE
                                                     : BUFFER_IN_MEMORY;
    metric_add(buffer_policy_metrics(spool->policy)->bodies[direction][place], 1);
}
