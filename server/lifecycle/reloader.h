/* What a running server consists of, and changing it. Each change is a transaction: all is prepared
 * while the old generation serves, and then either committed or rolled back.
 *
 * Calls are for fibers that are pinned to worker 0, unless they say otherwise. One change runs at a
 * time.
 */
#pragma once

#include "sched/semaphore.h"
#include "server/lifecycle/reload_plan.h"
#include "server/listener/listener.h"

typedef struct server_config *configurer(const struct arguments *arguments,
                                         struct diagnostics *diagnostics);

struct reloader {
    configurer *configure;
    const struct arguments *arguments;
    /* Of the configuration when it was last read, whether it was good or not. Under `lock`. */
    uint64_t source_stamp;
    struct file_set included; /* empty without --watch */
    struct listener_shared shared;
    struct components components;
    _Atomic(struct generation *) current;
    atomic_bool ready; /* to take traffic */
    bool closed;       /* to further changes */
    bool has_stopped;  /* its listeners are gone */
    uint64_t epoch;    /* counts the generations */
    struct semaphore lock;
    struct metric *reloads, *last_reload_ok;
    struct {
        uint64_t at_ns;      /* 0 if there was none */
        struct text refusal; /* its errors; empty if it succeeded */
    } last_reload;
};

/* For any fiber, until it next parks. NULL once the server has stopped serving. */
static inline struct generation *reloader_current(struct reloader *reloader)
{
    return atomic_load_explicit(&reloader->current, memory_order_acquire);
}

/* For any thread. NULL after adding to `diagnostics`. */
struct server_config *reloader_read_config(struct reloader *reloader,
                                           struct diagnostics *diagnostics);

/* A stamp of the configuration's files as they are now, and one of them as they were last read. */
MUST_CHECK int reloader_stamp_config(struct reloader *reloader, uint64_t *now, uint64_t *last_read);

/* Commits the first plan. reloader_stop follows, whatever the result. */
MUST_CHECK int reloader_start(struct reloader *reloader, struct supervisor *supervisor,
                              struct reload_plan *plan);

/* These log what came of it. They return 0; -EINVAL with `diagnostics`; or -ESHUTDOWN. */
MUST_CHECK int reloader_reload(struct reloader *reloader, struct diagnostics *diagnostics);

/* Gives -ENOENT unless one component has that name, with its kind or without. */
MUST_CHECK int reloader_restart(struct reloader *reloader, struct slice name,
                                struct diagnostics *diagnostics);

/* Takes up certificates, tokens and routes' files that have changed. A bad one's old copy stays. */
void reloader_refresh_files(struct reloader *reloader);

/* Parks until a change that is under way has ended, and refuses later ones. */
void reloader_close(struct reloader *reloader);

/* Drains the listeners, and parks until every generation is gone. */
void reloader_stop(struct reloader *reloader);
