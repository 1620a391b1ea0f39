/* `weft report`. */
#pragma once

#include "config/cli/flags.h"

extern const struct command report_command;
