/* Running out of memory in the middle of setting something up ends the process. So a running server
 * checks before a reload or a change of addresses, and skips the change if little is left. */
#pragma once

#include "base/error.h"

/* Returns 0 if there are enough memory and descriptors, or else the error of the one that is
 * short. */
MUST_CHECK int resource_check(void);
