/* `weft report`. */
#pragma once

#include "config/flags.h"

extern const struct command report_command;
