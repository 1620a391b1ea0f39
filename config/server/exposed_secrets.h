/* Finds the password files and private keys that a route would send to whoever asks. */
#pragma once

#include "config/server/server.h"

/* Looks at the file system as it is now. `config` is linked, and has no error. */
void exposed_secrets_warn(const struct server_config *config, struct diagnostics *diagnostics);
