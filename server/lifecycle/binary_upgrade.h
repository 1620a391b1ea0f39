/* Starts the binary that now stands where this one was started from, with the same arguments and
 * with the listening sockets. */
#pragma once

#include "server/core/component.h"

/* Parks until the new process is serving, and returns 0. If it fails instead, it is gone, the cause
 * is logged and nothing has changed. For a fiber that is pinned to worker 0. */
MUST_CHECK int binary_upgrade_run(const struct components *components);
