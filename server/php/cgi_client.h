/* Tells a FastCGI server what a request's head does not: who the client is, and what it reached. */
#pragma once

#include "server/request/filter.h"

/* Gives `exchange->request` its `cgi_variables`, to which the caller may add. NULL when memory is
 * out. */
MUST_CHECK struct http_fields *cgi_describe_client(struct exchange *exchange);

/* Does that for a `proxy` to a FastCGI upstream. */
const struct filter *cgi_client_filter(struct route_builder *builder);
