/* Max-Forwards (RFC 9110 7.6.2), by which an OPTIONS or TRACE request picks the hop that answers.
 */
#pragma once

#include "http/message.h"

struct exchange;

/* Whether the request may go no further, so that weft has to answer it. */
bool max_forwards_is_spent(const struct http_head *request);

/* That answer. May park. */
MUST_CHECK int max_forwards_answer(struct exchange *exchange);

/* For a request that goes on. Returns 0 or -ENOMEM. */
MUST_CHECK int max_forwards_count_hop(struct http_head *request, struct arena *arena);
