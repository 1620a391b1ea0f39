/* One op of a workload, as it was written. Templates and conditions are still text. */
#pragma once

#include "config/common/header.h"
#include "config/load/body.h"
#include "config/load/grpc.h"
#include "config/load/inspection.h"
#include "config/load/stream.h"
#include "config/load/target.h"
#include "config/load/websocket.h"
#include "config/value/value.h"

/* One name of `let`, with its template. */
struct let_config {
    struct section section;
    const char *name, *text;
};

/* Either `mean_ns` is GIVEN, with bounds or without, or `max_ns` is. */
struct delay_config {
    struct section section;
    uint64_t min_ns, max_ns, mean_ns;
};

struct op_name_config {
    struct section section;
    const char *name;
};

/* A workload's lists are set against one another, so the work grows with their products. */
enum { MOST_LISTED = 4096, MOST_HEADERS = 256, MOST_PARALLEL = 100 };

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
    struct slice fixed_body; /* what --body gives in place of those two; its data is NULL if not */
    ARRAY_OF(struct header_config) headers;
    ARRAY_OF(struct form_field_config) form;
    struct json_body_config json;
    ARRAY_OF(struct part_config) multipart;
    struct grpc_config grpc;
    const char *target; /* the name of one; NULL unless given */
    uint64_t redirects; /* these two are in force only if they are GIVEN */
    bool is_compressed;
    struct stream_config stream; /* in force only if it is GIVEN */
    ARRAY_OF(struct let_config) lets;
    ARRAY_OF(struct capture_config) captures, measures;
    struct verify_config verify;
    const char *only_if, *repeat_while;
    uint64_t delay_ns;
    struct delay_config delay;                /* in force only if it is GIVEN */
    double chance;                            /* from 0 to 1 */
    uint64_t timeout_ns;                      /* 0 unless given */
    ARRAY_OF(struct op_name_config) parallel; /* with these, the op has no request of its own */
    double rate;
    struct poll_config poll;
    bool is_daemon;
    struct daemon_config daemon;
    struct op_retries_config retries;  /* in force only if it is GIVEN */
    struct websocket_config websocket; /* the same */
};

/* For KEY_NAMED. */
extern const struct schema op_schema;

/* Adds an error for each of those keys that the op has. `names` ends with NULL. */
void op_refuse_keys(struct decoder *decoder, const struct op_config *op, const char *beside,
                    const char *const *names);

/* const char *: a token other than CONNECT. */
extern const struct value_type value_http_method;

/* const char *: a JSON Pointer. */
extern const struct value_type value_pointer;
