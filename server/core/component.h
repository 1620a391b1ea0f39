/* A part of a running server, with a scope of its own and a life that only goes forward:
 *
 *     pending -> loading -> active -> unloading -> disposed
 *                   `-> failed ---------------------^
 *
 * It is the first member of a struct from malloc, which is freed after its disposal. A change is a
 * new component, its successor. Once one is started, every call is for fibers that are pinned to
 * worker 0, so none takes a lock. */
#pragma once

#include "sched/supervisor.h"

enum component_state {
    COMPONENT_PENDING,
    COMPONENT_LOADING,
    COMPONENT_ACTIVE,
    COMPONENT_UNLOADING,
    COMPONENT_FAILED,
    COMPONENT_DISPOSED,
};

struct component;

/* All but `name` and `release` may be NULL. */
struct component_kind {
    const char *name;
    /* Starts its work under `work`, and registers cleanups there. After a failure they run at once.
     */
    int (*load)(struct component *component);
    /* Lets that work finish. What is left is then cancelled, and the cleanups run. May park. */
    void (*drain)(struct component *component);
    /* Switches this component to the successor of one of its dependencies. Cannot park. */
    void (*follow)(struct component *component, struct component *successor);
    /* Frees what it had before it was started. Runs once, whether it was loaded or not. */
    void (*release)(struct component *component);
};

/* The components that have been started and not yet disposed of. */
struct components {
    struct supervisor *supervisor;
    struct list all;
};

struct component {
    const struct component_kind *kind;
    char *name;      /* "KIND:NAME", or only the kind */
    uint64_t digest; /* of what it was made from; an equal one would be the same */
    uint64_t epoch;  /* its owner's to use */
    enum component_state state;
    uint64_t since_ns;
    char *cause;             /* of a failure, or NULL */
    struct supervisor *work; /* from loading to unloading */

    unsigned states_seen, holders;
    atomic_bool retired; /* any worker may read it */
    struct list dependencies, dependents;
    struct condition changed;
    struct link link;
};

/* These three are for any thread, before the start. `name` is copied, and may be NULL. */
void *component_create(const struct component_kind *kind, size_t size, const char *name);
void component_set_failure(struct component *component, const char *cause);
void component_discard(struct component *component);

/* Before the start of `component`, which is pending until all its dependencies are active. None of
 * them is unloaded before it is. */
void component_require(struct component *component, struct component *dependency);

void component_start(struct component *component, struct components *components);

/* The first dependency that is not active, or NULL. */
const struct component *component_missing(const struct component *component);

/* NULL if it has none. */
struct component *component_first_dependent(const struct component *component);

#define COMPONENT_BIT(state) (1u << (state))
#define COMPONENT_SETTLED (COMPONENT_BIT(COMPONENT_ACTIVE) | COMPONENT_BIT(COMPONENT_FAILED))

/* Parks until it has been in one of those states, however briefly. Returns -ESHUTDOWN if it was
 * disposed of first. */
MUST_CHECK int component_await(struct component *component, unsigned state_bits);

/* Marks it to be disposed of once nothing depends on it. It may be gone after the caller's next
 * park. */
void component_retire(struct component *component);

/* The same, and parks until that is done. Any number of fibers may ask. */
void component_dispose(struct component *component);

/* Retires it, and moves the dependents that can follow, and are not retired, to `successor`. */
void component_replace(struct component *component, struct component *successor);

void component_rename(struct component *component, const char *name);
const char *component_state_name(enum component_state state);
