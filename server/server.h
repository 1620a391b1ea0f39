/* The commands that read a server's configuration. */
#pragma once

#include "config/cli/flags.h"

/* Each returns an exit status. */
int command_serve(const struct arguments *arguments);
int command_proxy(const struct arguments *arguments);
int command_files(const struct arguments *arguments);
int command_origin(const struct arguments *arguments);
int command_check(const struct arguments *arguments);
