/* The settings of a server as a service: its admin port, its log and how it stops. */
#pragma once

#include "config/common/runtime.h"
#include "config/yaml/section.h"

struct admin_config {
    struct section section;
    struct admin_address address;
    const char *token_file;
    bool given; /* the address is, by a flag or the file, and so is not merely the default */
};

enum log_format { LOG_FORMAT_JSON, LOG_FORMAT_COMBINED };

struct access_log_config {
    struct section section;
    const char *to; /* a path, `access_log_stdout` itself, or NULL for no log */
    enum log_format format;
};

extern const char access_log_stdout[];

struct shutdown_config {
    struct section section;
    uint64_t delay_ns, drain_ns;
};

extern const struct schema admin_schema, access_log_schema, shutdown_schema;
