/* The status of an answer, as one number for all protocols: HTTP's statuses as they are, and above
 * them gRPC's codes and WebSocket's close codes. 0 stands for none. */
#pragma once

#include "base/slice.h"

enum {
    LEAST_HTTP_STATUS = 100,
    LEAST_FAILING_STATUS = 400,
    STATUS_GRPC = 600,               /* OK, and then the other codes in their order */
    STATUS_CLOSE = STATUS_GRPC + 17, /* 1000 to 1015, which have a meaning for everyone */
    STATUS_CLOSE_OTHER = STATUS_CLOSE + 16,
    STATUS_LIMIT,
};

/* A code that gRPC does not define counts as UNKNOWN, as it does for gRPC's own clients. */
unsigned status_of_grpc(uint64_t code);
unsigned status_of_close(unsigned code);

static inline bool status_is_http(unsigned status)
{
    return status < STATUS_GRPC;
}

static inline bool status_is_grpc(unsigned status)
{
    return status >= STATUS_GRPC && status < STATUS_CLOSE;
}

/* Whether a failure with it is retried unless the workload says otherwise. */
bool status_is_transient(unsigned status);

struct status_text {
    char text[32];
};

/* As results spell it: 503, grpc_unavailable, close_1011. */
struct status_text status_name(unsigned status);

/* Its error class: status_503, grpc_unavailable, close_1011. */
struct status_text status_class(unsigned status);

/* The inverses of those two. They return false for any other text. */
MUST_CHECK bool status_parse_name(struct slice name, unsigned *status);
MUST_CHECK bool status_parse_class(struct slice name, unsigned *status);
