/* Keeps secrets out of the access log. */
#pragma once

#include "config/server/access_log.h"

/* The variable's value as the log may show it, which may be a copy in `arena`. When memory is out,
 * all of the value is hidden. */
struct slice redact(const struct redact_config *config, const struct variable *variable,
                    struct slice value, struct arena *arena);
