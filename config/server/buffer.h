/* The settings for buffering bodies: those of one upstream, and those that all upstreams share. */
#pragma once

#include "config/yaml/section.h"

/* The bound on a request's body that has to be buffered, though `buffer.request` is off. */
#define BUFFER_DEFAULT_LIMIT (UINT64_C(1) << 30)

struct buffer_config {
    struct section section;
    uint64_t request, response; /* the most bytes of one body; 0 if it is not buffered */
    uint64_t memory;            /* of those, before a file is used */
};

struct buffer_storage_config {
    struct section section;
    const char *directory; /* NULL for the default */
    uint64_t memory, disk; /* for all bodies together */
    bool is_checked;       /* the directory, by the first route that needs it */
};

extern const struct schema buffer_schema, buffer_storage_schema;

/* Where the files go. */
const char *buffer_storage_directory(const struct buffer_storage_config *storage);
