/* Who a request is from, and telling the upstream. None of this parks. */
#pragma once

#include "http/message.h"

struct exchange;

struct forwarding {
    bool secure; /* the client used https */
};

/* Before routing. These return 0 or -ENOMEM. */
MUST_CHECK int forwarding_begin(struct exchange *exchange);
MUST_CHECK int forwarding_add_to_request(struct exchange *exchange);

/* For every final head, also of a request that could not be read. */
MUST_CHECK int forwarding_add_to_response(struct exchange *exchange, struct http_head *response);

/* A PROXY protocol header, of version 1 or 2, for the exchange's client and in its arena. */
MUST_CHECK int forwarding_preamble(struct exchange *exchange, unsigned version,
                                   struct slice *preamble);
