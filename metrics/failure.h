/* Why a request did not get the answer it came for. One set of names serves Proxy-Status, metrics
 * and logs. Where RFC 9209 has a name for the cause, that is the name. */
#pragma once

enum failure {
    FAILURE_NONE,
    FAILURE_BAD_REQUEST,
    FAILURE_REQUEST_TIMEOUT,
    FAILURE_HEAD_TOO_LARGE,
    FAILURE_NOT_IMPLEMENTED,
    FAILURE_HTTP_VERSION,
    FAILURE_NO_ROUTE,
    FAILURE_CLIENT_CLOSED,
    FAILURE_CLIENT_STALLED,
    FAILURE_CLIENT_DEADLINE,
    FAILURE_DEADLINE,
    FAILURE_CANCELLED,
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
    FAILURE_COUNT,
};

struct failure_info {
    const char *name;
    /* The RFC 9209 error type that is nearest, where `name` is weft's own; otherwise NULL. */
    const char *standard_name;
    unsigned status; /* 499 is only counted, never sent */
    const char *meaning;
};

const struct failure_info *failure_info(enum failure failure);
