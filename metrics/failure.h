/* Why a request did not get the answer it came for. One set of names serves Proxy-Status, metrics
 * and logs. Where RFC 9209 has a name for the cause, that is the name. */
#pragma once

enum failure {
    FAILURE_NONE,
    FAILURE_BAD_REQUEST,
    FAILURE_REQUEST_TIMEOUT,
    FAILURE_HEAD_TOO_LARGE,
    FAILURE_TARGET_TOO_LONG,
    FAILURE_BODY_TOO_LARGE,
    FAILURE_NOT_IMPLEMENTED,
    FAILURE_HTTP_VERSION,
    FAILURE_NO_ROUTE,
    FAILURE_CLIENT_CLOSED,
    FAILURE_CLIENT_STALLED,
    FAILURE_CLIENT_DEADLINE,
    FAILURE_DEADLINE,
    FAILURE_CANCELLED,
    FAILURE_RATE_LIMITED,
    FAILURE_OVERLOADED,
    FAILURE_QUEUE_FULL,
    FAILURE_UNAVAILABLE,
    FAILURE_DNS,
    FAILURE_UNROUTABLE,
    FAILURE_CONNECTION_REFUSED,
    FAILURE_CONNECTION_TIMEOUT,
    FAILURE_CONNECTION_TERMINATED,
    FAILURE_READ_TIMEOUT,
    FAILURE_WRITE_TIMEOUT,
    FAILURE_TLS_PROTOCOL,
    FAILURE_TLS_CERTIFICATE,
    FAILURE_RESPONSE_TIMEOUT,
    FAILURE_RESPONSE_INCOMPLETE,
    FAILURE_RESPONSE_HEAD_TOO_LARGE,
    FAILURE_RESPONSE_CODING,
    FAILURE_PROTOCOL,
    FAILURE_INTERNAL,
    FAILURE_INJECTED_RESET,
    FAILURE_INJECTED_CUT,
    FAILURE_COUNT,
};

/* The status that is counted where the client gets none. */
enum { STATUS_NEVER_SENT = 499 };

struct failure_info {
    const char *name;
    unsigned status;
    const char *meaning;
};

const struct failure_info *failure_info(enum failure failure);
