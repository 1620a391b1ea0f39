/* The request of an HTTP op, and the whole response to it. */
#pragma once

#include "http/message.h"
#include "load/request/body.h"
#include "load/template/cookie_jar.h"

enum { INSPECTED_BODY_LIMIT_MIB = 16 };

struct http_request {
    struct http_head head;
    struct slice body;
    const struct body *segments; /* in place of `body`; or NULL */
    struct slice own_cookies;    /* the part of its Cookie header that is not from the user's jar */
    unsigned redirects;          /* how many may be followed */
    bool is_idempotent;          /* by its method: sending it twice does no harm */
    bool is_https;
    bool ignores_cookies; /* even from one redirect to the next */
};

static inline uint64_t request_body_size(const struct http_request *request)
{
    return UNLIKELY(request->segments) ? request->segments->size : request->body.size;
}

struct http_response {
    const struct http_request *request; /* that it answers */
    const struct http_head *head;
    const struct http_fields *trailers;
    struct slice body;              /* as it came; empty unless the op looks into it */
    struct event_inspector *events; /* in place of the body, if that was read as a stream */
};

/* The first header of that name, or else the first trailer. Its data is NULL if there is none. */
static inline struct slice response_field(const struct http_response *response, struct slice name)
{
    struct slice value = http_fields_find(&response->head->fields, name);
    return value.data ? value : http_fields_find(response->trailers, name);
}

/* Gives the request its own cookies, and then those of the jar. Returns 0 or -ENOMEM. */
MUST_CHECK int request_add_cookies(struct http_request *request, const struct cookie_jar *jar,
                                   struct arena *arena);

/* Acts on each Set-Cookie. Returns 0 or -ENOMEM. */
MUST_CHECK int response_store_cookies(const struct http_response *response, struct cookie_jar *jar);

static inline bool response_sets_cookies(const struct http_response *response)
{
    return http_fields_find(&response->head->fields, SLICE("Set-Cookie")).data;
}
