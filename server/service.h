/* A running server's life: from its first generation, through the signals, to the last request. */
#pragma once

#include "sched/signals.h"
#include "server/admin/admin.h"

struct service {
    struct reloader reloader;
    struct admin admin;
    struct signals signals;
    struct reload_plan plan; /* the first */
    bool has_run;            /* so the plan and the admin port are no longer the caller's */
};

/* For signals_open. */
extern const int service_signals[];

/* The main fiber. `argument` is the service. */
int service_run(void *argument);
