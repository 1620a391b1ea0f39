/* Going on as another user, once the ports are bound. */
#pragma once

#include "config/server/server.h"

/* Does nothing without `user`, or for that user. Returns false after adding an error. */
MUST_CHECK bool privileges_drop(const struct server_config *config,
                                struct diagnostics *diagnostics);
