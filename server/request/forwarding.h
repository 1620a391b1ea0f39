/* Who a request is from, and telling the upstream. None of this parks. */
#pragma once

#include "base/ip.h"
#include "http/message.h"

struct exchange;

/* Filled in by forwarding_begin or, for a request that could not be read, with its response. The
 * text is in the exchange's arena. */
struct forwarding {
    struct ip_port client;    /* the port is 0 where a trusted proxy has named the client */
    bool secure;              /* the client used https */
    struct slice client_text; /* the address alone, or "unix" */
    struct slice request_id;  /* if none came, empty until a head needs one */
};

/* Whether routes see a field of that name only if a trusted proxy has sent it. */
bool forwarding_needs_trust(struct slice name);

/* Before routing: leaves in the request only what can be believed. These return 0 or -ENOMEM. */
MUST_CHECK int forwarding_begin(struct exchange *exchange);

/* Once, before the request goes upstream. It also settles whether the request `upgrades`. */
MUST_CHECK int forwarding_add_to_request(struct exchange *exchange);

/* For every final head, also of a request that could not be read. */
MUST_CHECK int forwarding_add_to_response(struct exchange *exchange, struct http_head *response);

/* A PROXY protocol header, of version 1 or 2, for the exchange's client and in its arena. */
MUST_CHECK int forwarding_proxy_protocol_header(struct exchange *exchange, unsigned version,
                                                struct slice *preamble);
