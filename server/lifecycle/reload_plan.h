/* The next generation, with all that can fail already done. It shares the components that have not
 * changed with the current one, which it only reads. None of this needs the runtime, and all of it
 * may block. */
#pragma once

#include "server/lifecycle/generation.h"

struct listener_commons;

struct plan {
    const struct generation *current;  /* NULL at the start */
    const struct component *restarted; /* gets a successor though it has not changed; or NULL */
    bool keeps_on_failure; /* a component whose successor cannot be made stays as it is */
    struct diagnostics *diagnostics;

    struct generation *next;
    ARRAY_OF(struct component *) fresh; /* none is started; those that failed have a cause */
};

/* Reads the files that `config` names. Returns false after adding a mistake. */
bool plan_prepare(struct plan *plan, struct server_config *config);

/* Then opens the sockets and the log. Returns false after adding a mistake. */
MUST_CHECK bool plan_open(struct plan *plan, struct listener_commons *commons);

/* For a plan whose components will never be started, prepared or not. */
void plan_discard(struct plan *plan);

/* Changes whenever one of the files that its configuration names does. */
uint64_t plan_stamp_files(const struct generation *generation);
