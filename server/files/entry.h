/* What was at one path beneath a root at one time, with all that a response needs: the bytes of a
 * small file or the descriptor of a large one, the values of its headers, and the same for its
 * compressed copies. Responses on any worker share an entry. */
#pragma once

#include "base/queue.h"
#include "http/conditional.h"
#include "http/date.h"
#include "server/files/file_server.h"
#include "server/files/root.h"
#include "server/request/file_body.h"

enum { SMALL_FILE_LIMIT = 64 << 10 };

struct file_variant {
    bool exists;
    char *bytes;           /* NULL for a large file */
    struct open_file file; /* a small one has no descriptor */
    struct http_validators validators;
    char etag[sizeof "\"0123456789abcdef-0123456789abcdef-identity\""];
    char last_modified[HTTP_DATE_SIZE];
};

struct file_entry {
    atomic_uint references;
    enum file_kind kind;
    bool is_secret, is_unreadable; /* a regular file that is either has no variants */
    bool has_codings;
    bool is_scarce; /* its descriptors are among the process's last */
    unsigned descriptor_count;
    size_t memory_size;
    uint64_t read_ns;
    struct slice type;
    struct file_variant variants[CODING_COUNT];

    /* The cache's, which only one worker touches. */
    struct link in_bucket;
    struct queue_link by_age;
    uint64_t root_id, hash;
    bool is_being_replaced;

    size_t path_size;
    char path[];
};

/* Parks while a thread of the pool reads the disk. The entry has one reference. */
MUST_CHECK int file_entry_read(const struct file_root *root, struct slice path,
                               struct file_entry **entry);

/* Whether no open file has been written to since it was read. It never waits for the disk. */
bool file_entry_is_intact(const struct file_entry *entry);

/* Drops a reference, unless `*entry` is NULL. May park. */
void file_entry_release(struct file_entry **entry);
