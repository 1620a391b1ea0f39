/* Finds the routes that no request can reach, because earlier ones take all that they match. */
#pragma once

#include "config/server/server.h"

/* Warns only where that is certain, in a time that grows with the size of the routes. `config` is
 * linked, and has no error. */
void hidden_routes_warn(const struct server_config *config, struct diagnostics *diagnostics);
