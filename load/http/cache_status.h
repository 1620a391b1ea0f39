/* Reads Cache-Status (RFC 9211), to tell the latency of hits from that of misses. */
#pragma once

#include "http/message.h"
#include "metrics/catalog.h"

/* What the cache that is nearest to the client did. False if no cache says. */
bool cache_status_read(const struct http_head *response, enum cache_outcome *outcome);
