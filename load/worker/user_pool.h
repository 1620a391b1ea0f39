/* The users of one worker that last from stanza to stanza. A fiber takes a user for as long as it
 * has work, and gives it back, so a user that has left in a ramp down returns as it was. Only that
 * worker touches the pool while a phase runs, and nothing here parks. */
#pragma once

#include "base/queue.h"
#include "load/template/user_state.h"
#include "load/worker/phase_run.h"

struct lasting_user {
    struct user_state state;
    struct queue_link link;
    bool has_run_once;
};

struct user_pool {
    struct queue idle;    /* the longest idle first */
    struct queue retired; /* they are to be freed, and have sockets */
    unsigned count;       /* with those at work */
    unsigned failed;      /* in `once`; they are gone, and are not replaced */
};

void user_pool_init(struct user_pool *pool);

/* Ends the users, who must all be idle; from any thread. The pool can be used again. */
void user_pool_clear(struct user_pool *pool);

/* Frees those of the ended users that have sockets. Call it on the pool's worker, or once the run's
 * clients have ended. */
void user_pool_free_retired(struct user_pool *pool);

/* An idle user, or a new one. `share` is how many the worker may have. Returns 0, -ENOMEM, or
 * -ERANGE if no unique row is left for a new one. */
MUST_CHECK int user_pool_take(struct user_pool *pool, struct phase_run *phase_run, unsigned share,
                              struct lasting_user **taken);
void user_pool_give_back(struct user_pool *pool, struct lasting_user *user);

/* In place of giving it back, for a user whose `once` failed. */
void user_pool_drop(struct user_pool *pool, struct phase_run *phase_run, struct lasting_user *user);

/* The user that has been idle longest, or NULL. It stays in the pool. */
struct lasting_user *user_pool_first(struct user_pool *pool);
