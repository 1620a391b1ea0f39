/* The settings of a server as a service: its admin port, and how it stops. */
#pragma once

#include "config/common/runtime.h"
#include "config/yaml/section.h"

struct admin_config {
    struct section section;
    struct admin_address address;
    const char *token_file;
    bool given; /* the address is, by a flag or the file, and so is not merely the default */
};

struct shutdown_config {
    struct section section;
    uint64_t delay_ns, drain_ns;
};

extern const struct schema admin_schema, shutdown_schema;
