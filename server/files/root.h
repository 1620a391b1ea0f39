/* Opening what is beneath a root folder, and nothing else. Paths are as file_server.h has them.
 * Calls that open something block. */
#pragma once

#include "base/hash/siphash.h"

#include <limits.h>
#include <sys/stat.h>

enum file_coding { CODING_IDENTITY, CODING_BROTLI, CODING_ZSTD, CODING_GZIP, CODING_COUNT };

/* In the order of preference. */
extern const struct file_coding_info {
    struct slice name, suffix;
} file_codings[CODING_COUNT];

struct file_root {
    const char *path;
    bool (*is_secret)(struct slice path); /* may be NULL */
    bool precompressed;
    struct siphash_key key; /* random; it also tells this root's entries in the cache from others */
};

/* Whether a name in the path begins with a dot, and is not .well-known. */
bool path_has_dot_file(struct slice path);

/* Opens the root anew, so that a link to it is followed as it is now. Returns a descriptor. */
MUST_CHECK int root_open(const struct file_root *root);

/* Whether the kernel lets this process confine a lookup: 0, or the error of openat2. */
MUST_CHECK int root_check_support(void);

struct found_file {
    struct stat status;
    bool is_secret;      /* by its own path, or by that of the file which it links to */
    char path[PATH_MAX]; /* from the root, through no link */
};

/* Looks at a regular file or a folder without opening it. It follows links that stay beneath the
 * root and lead to no dot-file. Gives -ENOENT for whatever does not exist for a client. */
MUST_CHECK int root_find(const struct file_root *root, int root_fd, struct slice path,
                         struct found_file *found);

/* Opens it for reading, and brings its status up to date. Returns a descriptor. */
MUST_CHECK int root_open_found(int root_fd, struct found_file *found);

/* For AT_EXIT. A negative one is left alone. */
void close_descriptor(const int *fd);
