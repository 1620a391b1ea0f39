/* `weft compare`. */
#pragma once

#include "config/flags.h"

extern const struct command compare_command;
