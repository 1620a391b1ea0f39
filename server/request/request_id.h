/* The values of X-Request-Id. */
#pragma once

#include "server/request/exchange.h"

/* Whether an id that came is fit to pass on: visible ASCII, with no quote or backslash. */
bool request_id_is_valid(struct slice id);

/* The id that came; or else one that is made at the first call, of hexadecimal digits that no other
 * request has. They are not secret: one tells the next. Its data is NULL when memory is out. */
struct slice request_id_of(struct exchange *exchange);

/* Sets X-Request-Id to that. Returns 0 or -ENOMEM. */
MUST_CHECK int request_id_set_field(struct exchange *exchange, struct http_fields *fields);
