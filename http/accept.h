/* What a client prefers, by Accept or Accept-Encoding (RFC 9110 12.5). */
#pragma once

#include "http/fields.h"

/* How much the fields called `name` want `offer`, a media type with its parameters or a coding.
 * The most exact member that matches decides; a parameter that the offer lacks is ignored.
 * Returns 0 for not at all. Otherwise only the order means anything: by q, then by exactness. */
unsigned http_preference(const struct http_fields *fields, struct slice name, struct slice offer);

/* Says in a response's Vary that it depends on the request's header `name`, unless Vary says so
 * already. Leaves one field, since some caches read only one. Returns 0 or -ENOMEM. */
MUST_CHECK int http_vary_add(struct http_fields *fields, struct arena *arena, struct slice name);
