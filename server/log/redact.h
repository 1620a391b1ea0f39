/* Keeps secrets out of the access log and of spans. */
#pragma once

#include "config/server/access_log.h"

/* The variable's value as the log may show it, which may be a copy in `arena`. When memory is out,
 * all of the value is hidden. */
struct slice redact(const struct redact_config *config, const struct variable *variable,
                    struct slice value, struct arena *arena);

/* Hides the parameters that sign a URL for a cloud's storage, which OpenTelemetry's conventions
 * keep out of every span. */
struct slice redact_signatures(struct slice target, struct arena *arena);
