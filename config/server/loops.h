/* Finds a route that would send its requests back to itself. */
#pragma once

#include "config/server/server.h"

/* Warns only where it is sure. `config` is linked, and has no error. */
void loops_warn(const struct server_config *config, struct diagnostics *diagnostics);
