/* Supervised scopes: the tree that all work belongs to.
 *
 * A child's deadline is the earlier of its own and its parent's. Cancellation is sticky, carries a
 * reason and flows down. A scope ends only when its children have: leaving it cancels them, joins
 * them, and then runs its cleanups.
 *
 * A scope belongs to one strand, and only that strand may touch it. See supervisor.h for the one
 * kind whose children are other strands. */
#pragma once

#include "sched/fiber.h"

/* What happens when a child fiber ends. */
enum scope_policy {
    SCOPE_SUPERVISE, /* a failure is recorded, and the others carry on */
    SCOPE_FAIL_FAST, /* a failure cancels the scope, and is its result */
    SCOPE_RACE,      /* a success cancels the scope, and is its result */
};

enum cancel_reason {
    CANCEL_NONE,
    CANCEL_SCOPE_LEFT,
    CANCEL_SIBLING_FAILED,
    CANCEL_RACE_DECIDED,
    CANCEL_PEER_LEFT,
    CANCEL_SHUTDOWN,
    CANCEL_REQUESTED,
};

/* The caller supplies the storage, which must last until the scope has ended. */
struct cleanup {
    const char *name;
    int (*run)(struct cleanup *cleanup); /* may park */
    struct cleanup *earlier;
};

struct scope {
    const char *name;
    struct scope *parent;
    struct fiber *fiber; /* the one that entered it */
    struct link sibling;
    struct list children;
    struct condition childless;
    struct cleanup *cleanups;
    struct supervisor *supervisor; /* if it is one */
    uint64_t deadline_ns;
    int result;
    unsigned failures;
    enum cancel_reason reason : 8;
    enum scope_policy policy : 8;
    bool decided; /* the policy has fixed the result */
    bool closed;
};

/* Enters a child of the current scope, and leaves it at the end of the block. */
#define SCOPE(variable, policy, deadline_ns)    \
    AT_EXIT(scope_leave) struct scope variable; \
    scope_enter(&(variable), #variable, policy, deadline_ns)

/* The same for a scope that inherits neither cancellation nor a deadline: for work that must be
 * finished whatever happens, and so must bound itself. */
#define SHIELD(variable)                        \
    AT_EXIT(scope_leave) struct scope variable; \
    scope_enter_shield(&(variable), #variable)

/* Both make `scope` the calling fiber's current one. `name` is a static string. */
void scope_enter(struct scope *scope, const char *name, enum scope_policy policy,
                 uint64_t deadline_ns);
void scope_enter_shield(struct scope *scope, const char *name);

/* Ends the current scope. It parks if there are children, and cannot be interrupted. */
void scope_leave(struct scope *scope);

struct scope *scope_current(void);

/* 0, -ECANCELED or -ETIMEDOUT, as a wait in the current scope would give at once. */
MUST_CHECK int scope_check(void);

/* The first reason stays. Does not park. */
void scope_cancel(struct scope *scope, enum cancel_reason reason);

/* Starts `run` on a new fiber of the same strand, in a scope of its own under `parent`; it runs
 * once the caller parks. A negative result is a failure. If `child` is given, it gets that scope,
 * which is valid until `run` returns. Returns 0, -ENOMEM, or -ESHUTDOWN if `parent` is closed. */
MUST_CHECK int scope_spawn(struct scope *parent, const char *name, int (*run)(void *argument),
                           void *argument, struct scope **child);

/* Parks until the scope has no children. Returns what its policy made of them: the first failure,
 * the race's winner, or else 0. A fiber that would wait for itself gets -EDEADLK. */
MUST_CHECK int scope_join(struct scope *scope);

/* Cleanups run once each, last in first out, shielded. One that fails is logged, and the rest run.
 * Returns 0, or -ESHUTDOWN if the scope is closed. */
MUST_CHECK int scope_add_cleanup(struct scope *scope, struct cleanup *cleanup);
