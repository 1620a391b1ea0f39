/* Max-Forwards (RFC 9110 7.6.2), by which an OPTIONS or TRACE request picks the hop that answers.
 */
#pragma once

#include "server/request/filter.h"

/* Answers the request if weft is that hop, and otherwise counts the hop. Returns as a filter's
 * on_request does. */
MUST_CHECK int max_forwards_apply(struct exchange *exchange);
