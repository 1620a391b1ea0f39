/* Keeps an upstream's roster in step with the addresses of its servers' names. */
#pragma once

/* The strand of an upstream that has names, which is its argument. It has a fiber for each name and
 * for each address, and runs until it is cancelled. */
int discovery_run(void *argument);
