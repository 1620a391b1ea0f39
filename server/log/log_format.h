/* The forms of a line in the access log. Each adds one whole line for a request that has ended. */
#pragma once

#include "base/text.h"
#include "server/request/exchange.h"

void log_format_json(struct text *line, struct exchange *exchange);
void log_format_combined(struct text *line, struct exchange *exchange);
