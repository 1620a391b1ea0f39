#pragma once

#include "config/server/server.h"

/* As server_config_load, for a file that would hold `yaml`. */
struct server_config *parse_configuration(const char *path, struct slice yaml,
                                          struct diagnostics *diagnostics);
