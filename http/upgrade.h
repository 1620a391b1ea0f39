/* The protocols that an Upgrade field names (RFC 9110 7.8), as "websocket" or "SPDY/3.1". */
#pragma once

#include "base/slice.h"

/* What goes with an offer of h2c. Connection names it, but it must pass if the offer does. */
#define UPGRADE_H2C_SETTINGS "HTTP2-Settings"

/* Whether it is a name with an optional version. */
bool upgrade_is_protocol(struct slice text);

/* Whether they are the same, in any case. A `pattern` with no version covers every version. */
bool upgrade_covers(struct slice pattern, struct slice protocol);

/* Whether what follows the switch is further HTTP requests, which no route would see. */
bool upgrade_carries_http(struct slice protocol);
