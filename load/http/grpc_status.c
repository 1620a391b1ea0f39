#include "load/http/grpc_status.h"

#include "load/template/detail.h"

enum { MESSAGE_LIMIT = 1 << 10 };

static const char *const status_names[] = {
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

static const char *describe(uint64_t code, struct slice message,
                            const struct http_response *response, struct user_state *user)
{
    struct detail detail = detail_begin(user, response->request);
    text_format(&detail.text, "%s (%u)",
                code < COUNT_OF(status_names) ? status_names[code] : "status", (unsigned)code);
    if (message.size) {
        char decoded[MESSAGE_LIMIT];
        text_add(&detail.text, SLICE(": "));
        detail_add_value(&detail, SLICE(""),
                         slice_percent_decode(slice_first(message, sizeof decoded), decoded));
    }
    return detail_end(&detail);
}

const char *grpc_failure(const struct http_response *response, struct user_state *user)
{
    const struct http_head *head = response->head;
    if (head->status != 200)
        return NULL;
    const struct http_fields *fields = response->trailers;
    if (!http_fields_find(fields, GRPC_STATUS).data)
        fields = &head->fields;
    struct slice status = http_fields_find(fields, GRPC_STATUS);
    if (!status.data)
        return http_is_grpc(&head->fields) && http_is_grpc(&response->request->head.fields)
                   ? "the response ended with no grpc-status"
                   : NULL;
    uint64_t code;
    if (!slice_to_number(status, &code) || code > INT32_MAX)
        return "grpc-status is not a number";
    return code ? describe(code, http_fields_find(fields, SLICE("grpc-message")), response, user)
                : NULL;
}
