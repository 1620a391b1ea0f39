/* The answer to GET /metrics, on any admin port. */
#pragma once

#include "base/text.h"
#include "http/fields.h"

/* Writes every metric to the empty `body`, in the format and coding that `request` prefers, and
 * adds the fields that describe it to `response`. Yields at safepoints. Returns 0 or -ENOMEM. */
MUST_CHECK int metrics_page_write(const struct http_fields *request, struct http_fields *response,
                                  struct arena *arena, struct text *body);
