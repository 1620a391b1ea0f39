/* Diagnostics on standard error: whole lines, from any thread. Control characters
 * are escaped, so text from a peer cannot forge a line. */
#pragma once

#include "base/slice.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum log_level { LOG_LEVEL_INFO, LOG_LEVEL_WARNING, LOG_LEVEL_ERROR };

PRINTF_LIKE(2) void log_line(enum log_level level, const char *format, ...);

#define log_info(...) log_line(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warning(...) log_line(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_error(...) log_line(LOG_LEVEL_ERROR, __VA_ARGS__)

/* Text that is ready as it is, such as a dump. It keeps its place among the lines. */
void log_text(struct slice text);

/* Between these two calls, each line begins with its time, and logging never blocks on a slow
 * reader of standard error: output is queued up to a limit, and beyond it is dropped and counted.
 * log_end_run waits for the queue to empty, unless the reader has stalled for a second. */
void log_begin_run(void);
void log_end_run(void);

/* Blocks until all is written, or nothing has been for `stall_limit_ns`. */
void log_flush(uint64_t stall_limit_ns);

/* Whether nothing is queued and standard error has room: for output that can be skipped. */
bool log_keeps_up(void);

/* For a live view on a terminal, which leaves the cursor at its own top. While a view is shown,
 * each log line begins with this sequence, which erases the view. The view is then drawn again
 * below the line. */
#define LOG_ERASE_VIEW "\r\033[J"
void log_set_view_shown(bool shown);

/* Lets through one line a second, for warnings that traffic can set off. Starts as zeroes. */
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
