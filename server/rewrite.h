/* What a route changes in the messages that pass through it. None of this parks. */
#pragma once

#include "http/message.h"

struct exchange;

/* Once for a request, after weft has added its own fields. These return 0 or -ENOMEM. */
MUST_CHECK int rewrite_request(struct exchange *exchange);

/* For every final head. */
MUST_CHECK int rewrite_response(struct exchange *exchange, struct http_head *response);
