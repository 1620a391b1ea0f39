/* One entry of a workload's `data`, as it was written. */
#pragma once

#include "config/yaml/schema.h"

enum row_holder { ROW_PER_STANZA, ROW_PER_USER };
enum row_order { ROWS_SEQUENTIAL, ROWS_UNIQUE, ROWS_RANDOM };

struct table_config {
    struct section section;
    const char *name, *file;
    enum row_holder per;
    enum row_order order;
};

/* For KEY_NAMED. */
extern const struct schema table_schema;
