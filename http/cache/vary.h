/* Which stored response fits a request (RFC 9111 4.1). What these give is in `arena`. */
#pragma once

#include "http/fields.h"

enum { VARY_NAME_LIMIT = 32 };

/* The names in a response's Vary, in lower case and separated by commas; empty for none. Returns 0,
 * -ENOMEM, or -ENOTSUP if no request can be known to fit: for a *, or for too many names. */
MUST_CHECK int vary_names(const struct http_fields *response, struct arena *arena,
                          struct slice *names);

/* The request's values for those names. Two requests that may share a response have equal ones. Its
 * data is NULL when memory is out. */
struct slice vary_variant(struct slice names, const struct http_fields *request,
                          struct arena *arena);
