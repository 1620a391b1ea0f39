/* The `websocket` key of an op, as it was written. */
#pragma once

#include "config/load/body.h"
#include "config/load/inspection.h"

/* Exactly one of the four is set. */
struct websocket_send_config {
    struct section section;
    const char *text, *base64; /* templates */
    struct json_body_config json;
    const char *file;
};

/* With nothing set, any message will do. */
struct websocket_expect_config {
    struct expectation_config message; /* its section is that of the whole */
    ARRAY_OF(struct expectation_config) json;
};

/* The op takes those of the four steps that are GIVEN, in this order. */
struct websocket_config {
    struct section section;
    const char *connect; /* a template */
    struct websocket_send_config send;
    struct websocket_expect_config expect;
    unsigned close_code;

    const char *socket; /* its name; NULL unless given */
    ARRAY_OF(const char *) protocols;
    bool reuses;
};

extern const struct schema websocket_schema;

struct op_config;

/* For an op that has the key: refuses its other keys that can have no effect, and sets its path. */
void websocket_check_op(struct decoder *decoder, struct op_config *op);
