/* The reasons not to take a run's figures at face value. */
#pragma once

#include "load/result.h"

/* Adds those that the result's totals show. */
void warnings_add(struct result *result);
