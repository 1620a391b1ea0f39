/* `weft load`. */
#pragma once

#include "config/cli/flags.h"

extern const struct command load_command;

/* `weft check` for a workload. Returns the exit status. */
int load_check(const struct arguments *check);
