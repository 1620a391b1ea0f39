/* Setting things up ends the process if memory runs out half way. So a server that is running looks
 * first, and stays as it is if there is little left. */
#pragma once

#include "base/error.h"

/* Returns 0 if there is memory, and there are descriptors, for a change; or else what is lacking.
 */
MUST_CHECK int resource_check(void);
