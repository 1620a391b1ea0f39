#include "load/worker/user_pool.h"

#include "load/template/rows.h"

#include <stdlib.h>

static struct lasting_user *user_of(struct queue_link *link)
{
    return CONTAINER_OF(link, struct lasting_user, link);
}

static void free_user(struct lasting_user *user)
{
    user_state_release(&user->state);
    free(user);
}

void user_pool_init(struct user_pool *pool)
{
    pool->count = pool->failed = 0;
    queue_init(&pool->idle);
    queue_init(&pool->retired);
}

void user_pool_clear(struct user_pool *pool)
{
    while (!queue_is_empty(&pool->idle)) {
        struct lasting_user *user = user_of(queue_take_first(&pool->idle));
        if (user_state_has_sockets(&user->state))
            queue_append(&pool->retired, &user->link);
        else
            free_user(user);
    }
    pool->count = pool->failed = 0;
}

void user_pool_free_retired(struct user_pool *pool)
{
    while (!queue_is_empty(&pool->retired))
        free_user(user_of(queue_take_first(&pool->retired)));
}

static void join_phase(struct lasting_user *user, const struct phase_run *phase_run)
{
    user->state.phase = &phase_run->phase;
    user->state.shared = phase_run->shared;
}

/* Before the user sends anything, so that none has to leave in the middle of a stanza. */
static int take_rows(struct lasting_user *user, const struct phase_run *phase_run)
{
    for (size_t i = 0; phase_run->phase.role == PHASE_OF_LOAD && i < phase_run->ops.count; i++)
        TRY(rows_take_for_user(phase_run->ops.items[i].op->tables, &user->state));
    return 0;
}

static int add_user(struct user_pool *pool, struct phase_run *phase_run,
                    struct lasting_user **added)
{
    struct lasting_user *user = calloc(1, sizeof *user);
    if (!user)
        return -ENOMEM;
    user->state.workload = phase_run->workload;
    user->state.number = phase_run_unit_of(phase_run, atomic_fetch_add(&phase_run->users->made, 1));
    join_phase(user, phase_run);
    int result = take_rows(user, phase_run);
    if (result < 0) {
        free_user(user);
        atomic_fetch_add(&phase_run->users->rowless, 1);
        return result;
    }
    pool->count++;
    *added = user;
    return 0;
}

/* At a rate, a fixed number of users take turns. Otherwise as few are made as the load needs. */
int user_pool_take(struct user_pool *pool, struct phase_run *phase_run, unsigned share,
                   struct lasting_user **taken)
{
    bool take_turns = phase_is_paced(&phase_run->phase) && !phase_run->phase.elastic;
    if (queue_is_empty(&pool->idle) || (take_turns && pool->count < share))
        return add_user(pool, phase_run, taken);
    *taken = user_of(take_turns ? queue_take_first(&pool->idle) : queue_take_last(&pool->idle));
    join_phase(*taken, phase_run);
    return 0;
}

void user_pool_give_back(struct user_pool *pool, struct lasting_user *user)
{
    queue_append(&pool->idle, &user->link);
}

void user_pool_drop(struct user_pool *pool, struct phase_run *phase_run, struct lasting_user *user)
{
    free_user(user);
    pool->count--;
    pool->failed++;
    atomic_fetch_add(&phase_run->users->failed, 1);
}

struct lasting_user *user_pool_first(struct user_pool *pool)
{
    return queue_is_empty(&pool->idle) ? NULL : user_of(queue_first(&pool->idle));
}
