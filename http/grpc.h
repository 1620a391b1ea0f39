/* gRPC's status, which travels under HTTP's 200: in trailers, or in a head that has no body. */
#pragma once

#include "http/fields.h"

#define GRPC_STATUS SLICE("grpc-status")
#define GRPC_MESSAGE SLICE("grpc-message")

/* The codes that weft itself sends or looks for. */
enum grpc_code {
    GRPC_OK,
    GRPC_CANCELLED,
    GRPC_DEADLINE_EXCEEDED = 4,
    GRPC_PERMISSION_DENIED = 7,
    GRPC_RESOURCE_EXHAUSTED = 8,
    GRPC_UNIMPLEMENTED = 12,
    GRPC_INTERNAL = 13,
    GRPC_UNAVAILABLE = 14,
    GRPC_UNAUTHENTICATED = 16,
};

/* As in "UNAVAILABLE". NULL for a code that gRPC does not define. */
const char *grpc_code_name(uint64_t code);

/* The code for an error that weft would otherwise answer with that HTTP status. */
enum grpc_code grpc_code_of_http_status(unsigned status);

/* Adds grpc-status and grpc-message. `message` is plain text, and is copied. Returns 0 or -ENOMEM.
 */
MUST_CHECK int grpc_status_add(struct http_fields *fields, struct arena *arena, enum grpc_code code,
                               struct slice message);

struct grpc_status {
    uint32_t code;
    struct slice message; /* still percent-encoded */
};

/* Looks in a response's trailers, and then in its headers. Returns 0, -ENOENT if neither has a
 * status, or -EINVAL if the status is not a number. */
MUST_CHECK int grpc_status_find(const struct http_fields *headers,
                                const struct http_fields *trailers, struct grpc_status *status);
