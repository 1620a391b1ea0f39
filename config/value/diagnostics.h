/* Errors and warnings about a user's settings, collected so that all can be reported at once. An
 * error means that the settings are refused. A warning is for something that works, but is probably
 * not what the user meant. */
#pragma once

#include "base/arena.h"
#include "base/text.h"
#include "config/value/file_set.h"
#include "config/value/name_map.h"

/* Where a setting came from. Lines and columns count from 1; a flag or a whole file has none. */
struct position {
    const char *source; /* a file's name, or a flag */
    unsigned line, column;
};

/* For a message at `here` that refers to `other`: "line 5", or "line 5 of FILE". */
struct position_words {
    char text[512];
};
struct position_words position_describe(struct position other, struct position here);

struct diagnostic_list {
    struct name_map lines; /* of those that are kept, to tell a repeat */
    struct diagnostic *newest;
    size_t kept_count, dropped_count;
};

/* Zeroes are an empty list. It keeps its own copy of everything. A mistake under an anchor or in
 * `defaults` is found again at each use, and is told once. */
struct diagnostics {
    struct diagnostic_list errors, warnings;
    const char *newest_error;
    size_t error_count, warning_count; /* with repeats, and those too many to keep */
    bool past_limit;          /* the settings are too large, or too wrong, to check further */
    struct file_set included; /* the files that the settings include, good or bad */
    struct arena arena;
};

/* Declares a list that is released at the end of the block. */
#define DIAGNOSTICS(name) AT_EXIT(diagnostics_release) struct diagnostics name = {0}

PRINTF_LIKE(3)
void diagnostics_error(struct diagnostics *diagnostics, struct position position,
                       const char *format, ...);

/* Leaves `error_count` as it is. */
PRINTF_LIKE(3)
void diagnostics_warning(struct diagnostics *diagnostics, struct position position,
                         const char *format, ...);

/* The last error that was kept, without its position. There must be one. */
const char *diagnostics_newest_error(const struct diagnostics *diagnostics);

/* A line for each error, by file and line: "FILE:LINE:COLUMN: what is wrong". Control
 * characters are escaped. */
void diagnostics_write_errors(const struct diagnostics *diagnostics, struct text *into);

/* The same for warnings: "FILE:LINE:COLUMN: warning: what is wrong". */
void diagnostics_write_warnings(const struct diagnostics *diagnostics, struct text *into);

/* The warnings and then the errors, to standard error. */
void diagnostics_print(const struct diagnostics *diagnostics);

/* The warnings, to the log of a server that is running. */
void diagnostics_log_warnings(const struct diagnostics *diagnostics);

/* Leaves an empty list. */
void diagnostics_release(struct diagnostics *diagnostics);
