/* The admin port of `weft load`. */
#pragma once

#include "config/location.h"
#include "load/controls.h"

struct load_admin;

/* Binds the port, before the runtime starts. NULL on failure. */
struct load_admin *load_admin_open(const struct location *address, struct problem *problem);

/* For a fiber of the run's main strand, on which it also serves its clients. Ends when cancelled.
 */
int load_admin_serve(struct load_admin *admin, struct lane *lane);

/* NULL is allowed. */
void load_admin_close(struct load_admin *admin);
