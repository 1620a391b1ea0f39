/* `weft load` */
#pragma once

#include "config/flags.h"

extern const struct command load_command;
