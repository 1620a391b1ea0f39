/* Diagnostics on standard error: one line and one write each, from any thread. Control characters
 * are escaped, so text from a peer cannot forge a line. */
#pragma once

#include "base/macros.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum log_level { LOG_LEVEL_INFO, LOG_LEVEL_WARNING, LOG_LEVEL_ERROR };

PRINTF_LIKE(2) void log_line(enum log_level level, const char *format, ...);

#define log_info(...) log_line(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warning(...) log_line(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_error(...) log_line(LOG_LEVEL_ERROR, __VA_ARGS__)

/* A view on a terminal leaves the cursor above itself. While one is shown, each line begins with
 * this, so that it takes the view's place; the view is then drawn again below it. */
#define LOG_ERASE_VIEW "\r\033[J"
void log_set_view_shown(bool shown);

/* Lets through one line a second, for warnings that traffic can set off, and none while standard
 * error is a full pipe, where it would stop the worker. Starts as zeroes. */
struct log_limit {
    _Atomic uint64_t next_ns;
};

bool log_limit_allows(struct log_limit *limit);

/* A warning with a limit of its own. */
#define log_warning_limited(...)        \
    do {                                \
        static struct log_limit limit_; \
        if (log_limit_allows(&limit_))  \
            log_warning(__VA_ARGS__);   \
    } while (0)
