/* The request of an HTTP op, and the whole response to it. */
#pragma once

#include "http/message.h"

enum { INSPECTED_BODY_LIMIT_MIB = 16 };

struct http_request {
    struct http_head head;
    struct slice body;
    bool is_idempotent; /* by its method: sending it twice does no harm */
};

struct http_response {
    const struct http_request *request; /* that it answers */
    const struct http_head *head;
    const struct http_fields *trailers;
    struct slice body; /* as it came; empty unless the op looks into it */
};

/* The first header of that name, or else the first trailer. Its data is NULL if there is none. */
static inline struct slice response_field(const struct http_response *response, struct slice name)
{
    struct slice value = http_fields_find(&response->head->fields, name);
    return value.data ? value : http_fields_find(response->trailers, name);
}
