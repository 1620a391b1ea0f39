#include "load/http/framing.h"

static bool says(const struct http_field *field, const char *value)
{
    return slice_equals_ignoring_case(field->value, slice_of(value));
}

const char *framing_check(const struct http_field *field, const struct workload_config *config)
{
    if (workload_config_is_multiplexed(config) &&
        (field->known == HTTP_CONNECTION || field->known == HTTP_TRANSFER_ENCODING))
        return "does not exist in HTTP/2 or HTTP/3; leave it out";
    switch (field->known) {
    case HTTP_CONNECTION:
        if (says(field, "close"))
            return config->pipeline > 1 ? "cannot be close with --pipeline" : NULL;
        return says(field, "keep-alive") ? NULL : "can be close or keep-alive";
    case HTTP_CONTENT_LENGTH:
        return NULL;
    case HTTP_TRANSFER_ENCODING:
        return says(field, "chunked") ? NULL : "can only be chunked";
    case HTTP_TE:
        return says(field, "trailers") ? NULL : "can only be trailers";
    default:
        return "is about the connection, which weft manages; leave it out";
    }
}

const char *framing_apply(const struct http_field *field, struct http_request *request,
                          bool body_varies)
{
    struct http_head *head = &request->head;
    uint64_t length;
    switch (field->known) {
    case HTTP_CONNECTION:
        head->closes |= says(field, "close");
        return NULL;
    case HTTP_CONTENT_LENGTH:
        http_head_set_length(head, request_body_size(request));
        return !body_varies && slice_to_number(field->value, &length) && length == head->length
                   ? NULL
                   : "is not the size of the body; leave it out";
    case HTTP_TRANSFER_ENCODING:
        head->has_length = false;
        head->has_body = true;
        return NULL;
    default:
        head->accepts_trailers = true;
        return NULL;
    }
}
