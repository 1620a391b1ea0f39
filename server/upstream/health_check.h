/* Active health checks. Each check opens its own connection, in the way that a request would. */
#pragma once

/* A fiber that checks one upstream_server, which is its argument, until it is cancelled or the
 * upstream is retired. Its scope must have no deadline. */
int health_check_run(void *argument);
