/* The protocols that an Upgrade field names (RFC 9110 7.8), as "websocket" or "SPDY/3.1". */
#pragma once

#include "base/slice.h"

/* The header that accompanies an offer of h2c. Connection lists it as hop-by-hop, but it must be
 * forwarded whenever the offer is. */
#define UPGRADE_H2C_SETTINGS "HTTP2-Settings"

/* Whether it is a name with an optional version. */
bool upgrade_is_protocol(struct slice text);

/* Whether they are the same, in any case. A `pattern` with no version covers every version. */
bool upgrade_covers(struct slice pattern, struct slice protocol);

/* Whether what follows the switch is further HTTP requests, which no route would see. */
bool upgrade_carries_http(struct slice protocol);
