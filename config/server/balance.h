/* The settings that decide which of an upstream's servers gets a request. */
#pragma once

#include "config/route/variable.h"
#include "config/value/status_range.h"
#include "config/value/value.h"
#include "config/yaml/section.h"

enum balance_policy { BALANCE_LEAST_REQUESTS, BALANCE_ROUND_ROBIN };

struct hash_source {
    enum { HASH_CLIENT, HASH_PATH, HASH_TEXT } kind;
    struct text_template text;
};

struct hash_field {
    struct section section;
    const char *header, *cookie; /* one of them */
};

struct hash_config {
    struct section section;
    bool enabled;
    struct hash_source source;
    struct hash_field field;  /* in place of `source` */
    struct variable variable; /* whichever of those was given, unless that is a text */
};

struct health_config {
    struct section section;
    bool enabled;
    const char *path; /* NULL to connect and no more */
    const char *host; /* NULL for the server's own */
    ARRAY_OF(struct status_range) statuses;
    uint64_t interval_ns, timeout_ns;
    uint64_t healthy, unhealthy; /* checks in a row */
    enum { INITIAL_HEALTHY, INITIAL_UNHEALTHY } initial;
};

enum { EJECTION_FAILURES_LIMIT = 64 };

struct ejection_config {
    struct section section;
    uint64_t failures; /* in a row */
    uint64_t duration_ns, max_duration_ns;
};

extern const struct schema hash_schema, health_schema, ejection_schema;
