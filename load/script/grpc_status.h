/* gRPC reports a failure under HTTP's 200: in trailers, or in a head that stands in for them. */
#pragma once

#include "http/grpc.h"
#include "load/request/message.h"
#include "load/template/user_state.h"

/* Whether there is anything for grpc_failure to look at. It costs other responses next to nothing.
 */
static inline bool grpc_may_have_failed(const struct http_response *response)
{
    return response->trailers->count > 0 || !response->head->has_body ||
           http_fields_has(&response->request->head.fields, HTTP_CONTENT_TYPE);
}

/* NULL unless it is a failed call; then a detail such as `UNAVAILABLE (14): "try later"`. */
const char *grpc_failure(const struct http_response *response, struct user_state *user);
