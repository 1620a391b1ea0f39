/* `weft check --explain`: what a configuration does with one request. Nothing is sent. */
#pragma once

#include "config/cli/flags.h"
#include "server/lifecycle/generation.h"

/* Prints it, and returns an exit status. `generation` is prepared, but not started. */
int explain_request(const struct generation *generation, const struct arguments *arguments);
