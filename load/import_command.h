/* weft import: writes a workload for curl commands or a HAR. */
#pragma once

#include "config/cli/flags.h"

extern const struct command import_command;
