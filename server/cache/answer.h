/* Answers a client with a body from the store: all of it, a range, a compressed copy, or a 304.
 * These calls park. */
#pragma once

#include "server/cache/request.h"

/* With the entry's own head, and its Age. */
MUST_CHECK int cache_answer(struct cache_request *request, struct cache_reader *body,
                            struct cache_report report);

/* With a head that the upstream has sent for this very request, which may set cookies. `trailers`
 * is read once the body has ended. Gives -EPIPE, and does not fail the exchange, if the body was
 * cut short. */
MUST_CHECK int cache_answer_with(struct cache_request *request, struct http_head *response,
                                 struct cache_reader *body, struct http_fields *trailers);

/* Whether the client's conditions say that it has this response already (RFC 9111 4.3.2). */
bool cache_client_has(const struct http_head *request, const struct http_head *response);

MUST_CHECK int cache_answer_not_modified(struct exchange *exchange, struct http_head *response);
