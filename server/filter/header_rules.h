/* What a route changes in the messages that pass through it. None of this parks. */
#pragma once

#include "config/common/header.h"
#include "http/message.h"

struct exchange;

/* Once for a request, after weft has added its own fields. These return 0 or -ENOMEM. */
MUST_CHECK int rewrite_request(struct exchange *exchange);

/* For every final head. */
MUST_CHECK int rewrite_response(struct exchange *exchange, struct http_head *response);

/* For interim responses and trailers, to which only `remove` applies. */
void rewrite_remove(const struct header_rules *rules, struct http_fields *fields);

/* An HTTP_BIT for each known name that the rules remove or set. */
uint64_t rewrite_ruled_names(const struct header_rules *rules);
