/* The next generation, with all that can fail already done. It shares the components that have not
 * changed with the current one, which it only reads. None of this needs the runtime, and all of it
 * may block. */
#pragma once

#include "server/lifecycle/generation.h"

struct listener_shared;

struct reload_plan {
    const struct generation *current;  /* NULL at the start */
    const struct component *restarted; /* gets a successor though it has not changed; or NULL */
    bool keeps_on_failure; /* a component whose successor cannot be made stays as it is */
    struct diagnostics *diagnostics;

    struct generation *next;
    ARRAY_OF(struct component *) fresh; /* none is started; those that failed have a cause */
};

/* Reads the files that `config` names. Returns false after adding an error. */
bool reload_plan_prepare(struct reload_plan *plan, struct server_config *config);

/* Then opens the sockets and the log. Returns false after adding an error. */
MUST_CHECK bool reload_plan_open(struct reload_plan *plan, struct listener_shared *shared);

/* For a plan whose components will never be started, prepared or not. */
void reload_plan_discard(struct reload_plan *plan);

/* Changes whenever one of the files that its configuration names does. */
uint64_t reload_plan_stamp_files(const struct generation *generation);
