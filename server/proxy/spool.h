/* The bytes of one body, in memory and then in a file with no name. The file has the older bytes,
 * and is written and read on the disk's threads, so all calls may park.
 *
 * One fiber appends, while others of its strand read. */
#pragma once

#include "sched/buffer.h"
#include "server/proxy/buffer_policy.h"

#include <sys/types.h>

struct spool {
    const struct buffer_policy *policy;
    char *memory; /* the bytes that follow the file's */
    size_t memory_size, memory_capacity;
    int fd; /* -1 until there is a file */
    uint64_t file_size;
    uint64_t file_freed; /* of its start, given back to the file system */
    const char *cause;   /* of the last -ENOSPC; a static string */
};

/* Starts as zeroes. */
struct spool_reader {
    uint64_t position;
    struct buffer *buffer; /* what it read last */
};

static inline void spool_reader_release(struct spool_reader *reader)
{
    buffer_give(&reader->buffer);
}

static inline struct spool spool_of(const struct buffer_policy *policy)
{
    return (struct spool){.policy = policy, .fd = -1};
}

static inline uint64_t spool_size(const struct spool *spool)
{
    return spool->file_size + spool->memory_size;
}

/* Leaves the spool empty. Cannot be interrupted. */
void spool_release(struct spool *spool);

/* Adds the piece if the bounds on memory allow that. Does not park. */
MUST_CHECK bool spool_append_in_memory(struct spool *spool, struct slice piece);

/* Adds all of the piece or none. Gives -ENOSPC, with a line on standard error, if the file cannot
 * take it for whatever reason. */
MUST_CHECK int spool_append_to_file(struct spool *spool, enum buffer_direction direction,
                                    struct slice piece);

/* Gives -ENOSPC likewise if a whole body of that size could never be held. Does not park. */
MUST_CHECK int spool_check_size(struct spool *spool, uint64_t size);

/* Replaces the reader's buffer with the next bytes, and returns their count: 0 if there are no more
 * yet. */
MUST_CHECK ssize_t spool_read(struct spool *spool, struct spool_reader *reader);

/* For a spool with one reader, to drop what it has read. The reader's fiber calls the first,
 * between reads. The appending fiber calls the second, which does not park, and moves the position.
 */
void spool_trim_file(struct spool *spool, const struct spool_reader *reader);
void spool_trim_memory(struct spool *spool, struct spool_reader *reader);

/* Adds the body to the metrics. Does not park. */
void spool_count(const struct spool *spool, enum buffer_direction direction, bool met_bound);

/* Blocks. Returns a descriptor or a negative code. */
MUST_CHECK int spool_open_file(const char *directory);
