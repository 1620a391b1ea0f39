/* Passing on the response of the attempt that has been chosen. */
#pragma once

#include "server/proxy/attempt.h"

/* Parks until the client has been given all of it, or the request's response buffer has. After a
 * 101, the exchange's tunnel has taken the attempt's connection. */
MUST_CHECK int relay_response(struct proxy_attempt *attempt);
