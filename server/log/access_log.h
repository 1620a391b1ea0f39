/* A line for each request, as a component. */
#pragma once

#include "config/server/server.h"
#include "server/core/component.h"

struct exchange;

struct access_log {
    struct component component;
    enum log_format format;
    struct log_sink *sink;
};

/* Needs no runtime. The result is a component also after a mistake. */
struct access_log *access_log_open(const struct access_log_config *config,
                                   struct diagnostics *diagnostics);

/* Neither of these parks. */
void access_log_record(struct access_log *log, const struct exchange *exchange,
                       uint64_t duration_ns);
void access_log_reopen(struct access_log *log);
