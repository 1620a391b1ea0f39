/* A line for each request: a component that holds the file, and a filter that writes to it. */
#pragma once

#include "server/core/component.h"
#include "server/request/filter.h"

struct access_log {
    struct component component;
    struct log_sink *sink; /* NULL until it is opened */
};

/* These two need no runtime. If the file cannot be opened, the component has failed. */
struct access_log *access_log_create(void);
void access_log_open(struct access_log *log, const struct access_log_config *config,
                     struct diagnostics *diagnostics);

/* Does not park. */
void access_log_reopen(struct access_log *log);

const struct filter *access_log_filter(struct route_builder *builder);
