/* `weft compare`. */
#pragma once

#include "config/cli/flags.h"

extern const struct command compare_command;
