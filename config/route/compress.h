/* The settings of a route's compression. */
#pragma once

#include "config/route/variable.h"

enum compression { COMPRESSION_ZSTD, COMPRESSION_BROTLI, COMPRESSION_GZIP, COMPRESSION_COUNT };

/* As Content-Encoding spells them. A NULL ends the list. */
extern const char *const compression_names[COMPRESSION_COUNT + 1];

struct compress_config {
    struct section section;
    bool enabled;
    ARRAY_OF(enum compression) with; /* the best first; not empty if `enabled` */
    uint64_t min_size;
    ARRAY_OF(const char *) types; /* each has at most one *; not empty if `enabled` */
};

extern const struct schema compress_schema;
