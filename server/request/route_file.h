/* Files that routes depend on, such as password files and error pages. Filters and handlers ask for
 * one with route_builder_file. All of this is for set-up, and may block. */
#pragma once

#include "config/value/diagnostics.h"
#include "config/value/name_map.h"

struct route_file_source {
    const char *path;
    struct slice bytes;  /* as they are in the file; they last only while it is parsed */
    struct arena *arena; /* lasts as long as the contents */
    struct diagnostics *diagnostics;
};

struct route_file_type {
    size_t size;
    /* Fills in `contents`, which starts as zeroes, or adds an error. */
    void (*parse)(void *contents, const struct route_file_source *source);
    /* On any thread, also after an error. May be NULL. */
    void (*release)(void *contents);
};

/* Those of one generation. Zeroes are none. */
struct route_files {
    struct name_map by_path;
    struct route_file_use *newest;
    uint64_t stamp; /* what route_files_stamp gave for each, before it was read */
};

/* See route_builder_file. `running` may be NULL. */
void *route_files_load(struct route_files *files, const struct route_files *running,
                       const struct route_file_type *type, const char *path,
                       struct position position, struct diagnostics *diagnostics);

/* Changes whenever one of the files does. */
uint64_t route_files_stamp(const struct route_files *files);

void route_files_release(struct route_files *files);
