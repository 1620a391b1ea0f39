/* The files that glob patterns name, and whether they have changed. These calls block. */
#pragma once

#include "base/text.h"

/* Zeroes are an empty set. */
struct file_set {
    struct text patterns; /* each ends in a NUL */
    uint64_t stamp;       /* of the files that each pattern matched when it was added */
};

struct file_list {
    char **paths; /* in the order of their bytes */
    size_t count;
};

/* Declares a list that is released at the end of the block. */
#define FILE_LIST(name) AT_EXIT(file_list_release) struct file_list name = {0}

bool file_pattern_has_wildcard(const char *pattern);

/* Adds a pattern that counts from the folder of `base_file`, and lists its files. A wildcard passes
 * over folders, pipes, hidden files and editors' backups. A pattern with no wildcard gives its one
 * path, whatever is there. Returns false if a folder cannot be read. */
MUST_CHECK bool file_set_add(struct file_set *set, const char *base_file, const char *pattern,
                             struct file_list *list);

/* Differs from the set's `stamp` once a file has been added, changed or removed. */
uint64_t file_set_stamp_now(const struct file_set *set);

void file_set_release(struct file_set *set);
void file_list_release(struct file_list *list);
