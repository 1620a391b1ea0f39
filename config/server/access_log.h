/* The settings of the access log. */
#pragma once

#include "config/route/variable.h"

enum log_format_kind {
    LOG_FORMAT_JSON,
    LOG_FORMAT_COMBINED,
    LOG_FORMAT_OWN_TEXT,
    LOG_FORMAT_OWN_JSON
};

/* What may divide the fields of a format. */
#define LOG_SEPARATORS " |,;]'"

/* All but the kind is only for a format of the user's own. */
struct log_format {
    enum log_format_kind kind;
    struct text_template text;              /* on one line, without its end */
    bool *is_quoted;                        /* for each variable: it stands within double quotes */
    char separators[sizeof LOG_SEPARATORS]; /* those that the text has outside of double quotes */
};

/* The names of those whose values stay out of the log. */
struct redact_config {
    struct section section;
    ARRAY_OF(const char *) query, headers, cookies;
};

struct access_log_config {
    struct section section;
    const char *to; /* a path, `access_log_stdout` itself, or NULL for no log */
    struct log_format format;
    struct redact_config redact;
};

extern const char access_log_stdout[];
extern const struct schema access_log_schema;
