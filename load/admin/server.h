/* The admin port of `weft load`. */
#pragma once

#include "config/value/url.h"
#include "load/admin/controls.h"

struct load_admin;

/* Binds the port, before the runtime starts. NULL on failure. */
struct load_admin *load_admin_open(const struct location *address, struct problem *problem);

/* Serves until it is cancelled, with all its clients on the run's main strand. */
int load_admin_serve(struct load_admin *admin, struct phase_runner *runner);

/* NULL is allowed. */
void load_admin_close(struct load_admin *admin);
