/* One op of a workload, as it was written. Templates and conditions are still text. */
#pragma once

#include "config/common/header.h"
#include "config/value/status_range.h"
#include "config/value/value.h"

/* Both are NULL unless it is given. */
struct optional_regex {
    const struct regex *pattern;
    const char *text;
};

/* Exactly one of the three sources is set. */
struct capture_config {
    struct section section;
    const char *name;
    const char *json, *header;
    struct optional_regex regex;
};

/* A workload's lists are set against one another, so the work grows with their products. */
enum { MOST_LISTED = 4096, MOST_HEADERS = 256 };

/* All that is set must hold. The texts are templates. */
struct expectation_config {
    struct section section;
    const char *name; /* of a header, or a JSON Pointer; NULL for the body */
    const char *equals, *contains;
    struct optional_regex regex;
};

struct verify_config {
    struct section section;
    ARRAY_OF(struct status_range) statuses;
    ARRAY_OF(struct expectation_config) headers, body, json;
};

struct poll_config {
    struct section section;
    const char *until;
    uint64_t interval_ns, timeout_ns;
};

struct daemon_config {
    struct section section;
    uint64_t limit;
};

struct backoff_config {
    struct section section;
    uint64_t min_ns, max_ns;
    double factor;
};

struct op_retries_config {
    struct section section;
    uint64_t attempts;
    struct backoff_config backoff;
};

struct op_config {
    struct section section;
    const char *name;
    uint64_t ratio;
    const char *method, *path, *body, *body_file; /* each NULL unless given */
    struct slice fixed_body; /* what flags give in place of those two; its data is NULL if not */
    ARRAY_OF(struct header_config) headers;
    ARRAY_OF(struct capture_config) captures;
    struct verify_config verify;
    const char *only_if, *repeat_while;
    uint64_t delay_ns;
    double rate;
    struct poll_config poll;
    bool is_daemon;
    struct daemon_config daemon;
    struct op_retries_config retries; /* in force only if it is GIVEN */
};

/* For KEY_NAMED. */
extern const struct schema op_schema;

/* const char *: a token other than CONNECT. */
extern const struct value_type value_http_method;
