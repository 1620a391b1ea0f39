/* The forms of a line in the access log. */
#pragma once

#include "config/server/access_log.h"
#include "server/request/exchange.h"

/* Adds one whole line for a request that has ended. */
void log_format_line(struct text *line, const struct access_log_config *config,
                     struct exchange *exchange);
