/* Warnings about a valid configuration that take more than the file to see. */
#pragma once

#include "config/server/server.h"

/* For `weft check`: what would stop a server from starting on this machine. The file may be meant
 * for another, so these are not errors. */
void preflight_check_machine(const struct server_config *config, struct diagnostics *diagnostics);

/* Routes that depend on a header which is dropped before they can see it. */
void preflight_check_headers(const struct server_config *config, struct diagnostics *diagnostics);
