/* The life of a request: it is routed, passes its route's filters, is answered, and is counted. The
 * caller has filled in the exchange's `arena`, `client` and `channel`, and holds the site. */
#pragma once

#include "server/request/exchange.h"
#include "server/request/site.h"

/* For a request whose head has been read into `original`. Parks until it is answered. */
void dispatch_request(struct exchange *exchange, const struct site *site);

/* Answers a request whose head could not be read, with that error. `cause` may be NULL. */
void dispatch_refusal(struct exchange *exchange, const struct site *site, int error,
                      const char *cause);
