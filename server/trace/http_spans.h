/* Describes a request that has ended, by OpenTelemetry's semantic conventions for HTTP. */
#pragma once

#include "config/server/access_log.h"
#include "server/request/span.h"

/* A 5xx, a response that broke off, or a client that left. Any other 4xx is the client's fault, and
 * no error of a server's span. */
static inline bool outcome_is_error(const struct exchange_outcome *outcome)
{
    return outcome->status >= STATUS_NEVER_SENT || (outcome->failure && outcome->status < 400);
}

/* Adds the request's span and its children to a run of spans (otlp.h). */
void http_spans_write(struct text *spans, struct exchange *exchange,
                      const struct redact_config *secrets);
