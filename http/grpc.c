#include "http/grpc.h"

#include "base/strings/percent.h"

const char *grpc_code_name(uint64_t code)
{
    static const char *const names[] = {
        "OK",
        "CANCELLED",
        "UNKNOWN",
        "INVALID_ARGUMENT",
        "DEADLINE_EXCEEDED",
        "NOT_FOUND",
        "ALREADY_EXISTS",
        "PERMISSION_DENIED",
        "RESOURCE_EXHAUSTED",
        "FAILED_PRECONDITION",
        "ABORTED",
        "OUT_OF_RANGE",
        "UNIMPLEMENTED",
        "INTERNAL",
        "UNAVAILABLE",
        "DATA_LOSS",
        "UNAUTHENTICATED",
    };
    return code < COUNT_OF(names) ? names[code] : NULL;
}

enum grpc_code grpc_code_of_http_status(unsigned status)
{
    switch (status) {
    case 401:
        return GRPC_UNAUTHENTICATED;
    case 403:
        return GRPC_PERMISSION_DENIED;
    case 408:
    case 504:
        return GRPC_DEADLINE_EXCEEDED;
    case 413:
    case 429:
    case 431:
        return GRPC_RESOURCE_EXHAUSTED;
    case 404:
    case 501:
        return GRPC_UNIMPLEMENTED;
    case 502:
    case 503:
        return GRPC_UNAVAILABLE;
    default:
        return GRPC_INTERNAL;
    }
}

int grpc_status_add(struct http_fields *fields, struct arena *arena, enum grpc_code code,
                    struct slice message)
{
    char digits[DECIMAL_SIZE];
    TRY(percent_encode(&message, PERCENT_GRPC_MESSAGE, arena));
    struct slice number = ARENA_JOIN(arena, slice_from_number(digits, code));
    message = ARENA_JOIN(arena, slice_trim(message));
    if (!number.data || !message.data)
        return -ENOMEM;
    TRY(http_fields_add(fields, arena, GRPC_STATUS, number));
    return http_fields_add(fields, arena, GRPC_MESSAGE, message);
}

int grpc_status_find(const struct http_fields *headers, const struct http_fields *trailers,
                     struct grpc_status *status)
{
    const struct http_fields *fields =
        http_fields_find(trailers, GRPC_STATUS).data ? trailers : headers;
    struct slice digits = http_fields_find(fields, GRPC_STATUS);
    if (!digits.data)
        return -ENOENT;
    uint64_t code;
    if (!slice_to_number(digits, &code) || code > INT32_MAX)
        return -EINVAL;
    *status = (struct grpc_status){(uint32_t)code, http_fields_find(fields, GRPC_MESSAGE)};
    return 0;
}
