/* The process_* families, which every Prometheus client has. They are read when they are scraped.
 */
#pragma once

#include "metrics/catalog.h"

struct process_family {
    struct family_info info;
    /* NaN if the system does not say, as when /proc is missing or descriptors have run out. */
    double (*read)(void);
};

/* Ends in one whose `read` is NULL. */
extern const struct process_family process_families[];
