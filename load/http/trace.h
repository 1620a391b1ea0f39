/* Shows HTTP messages to a tracer; see load/model/observer.h. Nothing here parks. */
#pragma once

#include "load/model/observer.h"
#include "load/request/message.h"

/* `head` is the one that is written, with its cookies. */
void http_trace_request(const struct tracer *tracer, const struct user_state *user,
                        const struct http_head *head, struct slice body);

/* The response's body is as it came, and may be only the start of the `body_size` bytes. */
void http_trace_response(const struct tracer *tracer, const struct user_state *user,
                         const struct http_response *response, uint64_t body_size);
