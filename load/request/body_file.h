/* The files that requests send. A small one is read into memory, once. A large one stays open, and
 * is read again for each request. All workers share them. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* A pipe cannot be read twice, so it is always held, up to the second limit. */
enum { HELD_FILE_LIMIT_MIB = 8, PIPED_BODY_LIMIT_MIB = 1024 };

struct body_file {
    struct body_file *next;
    uint64_t size;        /* when it was opened */
    int fd;               /* -1 if it is held */
    struct text contents; /* if it is held */
    char path[];
};

/* Zeroes are none. */
struct body_files {
    struct body_file *first;
    uint64_t held_size;
};

/* For set-up: it blocks. "-" is standard input, and a path that was opened before gives the same
 * file. Returns NULL with the cause, which does not name the file, in `why`. */
const struct body_file *body_file_open(struct body_files *files, const char *path,
                                       struct problem *why);
void body_files_close(struct body_files *files);

static inline bool body_file_is_held(const struct body_file *file)
{
    return file->fd < 0;
}

/* For one that is not held; may park. Returns how much it read, which is 0 past the end of the
 * file, or a negative code. */
MUST_CHECK int body_file_read(const struct body_file *file, uint64_t offset, char *into,
                              size_t size);
