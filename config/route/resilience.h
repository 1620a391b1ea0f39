/* The settings that decide what happens when an upstream is slow or fails. */
#pragma once

#include "config/route/variable.h"
#include "config/value/value.h"
#include "config/yaml/section.h"

/* Besides these, a retry condition may be a status, from 400. */
enum { RETRY_ON_CONNECT, RETRY_ON_RESET, RETRY_ON_TIMEOUT, RETRY_ON_5XX };

struct retries_config {
    struct section section;
    bool enabled;
    uint64_t attempts; /* with the first */
    ARRAY_OF(unsigned) when;
    uint64_t per_try_ns, backoff_ns;
};

/* Zeroes are off. */
struct hedge_config {
    uint64_t delay_ns;
    double quantile; /* of the route's own times, in place of a fixed delay */
};

#define CONCURRENCY_AUTO UINT64_MAX

struct fair_field {
    struct section section;
    const char *header;
    struct variable variable; /* that reads it */
};

/* What tells tenants apart: a header, a text with variables, or else the client's address. */
struct fair_config {
    bool enabled;
    struct fair_field field;
    struct text_template text;
};

struct queue_config {
    struct section section;
    uint64_t size, timeout_ns;
    struct fair_config fair;
};

extern const struct schema retries_schema, queue_schema;
extern const struct value_type value_hedge;       /* struct hedge_config */
extern const struct value_type value_concurrency; /* uint64_t: 0 for unlimited */
