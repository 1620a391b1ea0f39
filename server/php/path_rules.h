/* What may be done with a file of a PHP application, by its decoded path from the root. */
#pragma once

#include "config/route/php.h"

/* Whether its name is that of PHP code, or of a copy that an editor or a tool has left. */
bool php_path_is_source(struct slice path);

bool php_path_is_hidden(const struct php_config *config, const char *path);

/* For a path that php_is_script_name accepts. */
bool php_path_may_run(const struct php_config *config, const char *path);
