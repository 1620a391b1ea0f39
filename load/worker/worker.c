#include "load/worker/worker.h"

#include "base/memory.h"
#include "load/worker/replay_run.h"

/* A worker that is behind has answers that it has not read yet. If it opened a connection for each
 * op that is overdue, it would fall further behind, and so open more. */
#define NEW_USER_GAP_NS (20 * MICROSECOND)

/* How often a dispatcher with no share of the users looks whether the others have finished, and
 * one that follows stages whether it needs more users. */
#define IDLE_POLL_NS (5 * MILLISECOND)

struct load_worker *load_worker_create(const struct workload *workload, struct supervisor *clients)
{
    struct load_worker *worker = must(memory_exclusive(sizeof *worker));
    worker->workload = workload;
    worker->clients = clients;
    queue_init(&worker->idle);
    queue_init(&worker->clients_with_room);
    user_pool_init(&worker->users);
    return worker;
}

void load_worker_destroy(struct load_worker *worker)
{
    user_pool_clear(&worker->users);
    user_pool_free_retired(&worker->users);
    free(worker);
}

int load_worker_refresh(void *argument)
{
    struct load_worker *worker = argument;
    schedule_cursor_refresh(&worker->cursor, fiber_now());
    condition_broadcast(&worker->waking);
    return 0;
}

void load_worker_user_done(struct virtual_user *user)
{
    struct load_worker *worker = user->worker;
    link_remove(&user->active);
    if (UNLIKELY(user->item.logged))
        free(user->item.logged);
    /* Wake the dispatcher only if it had no free user, or is waiting for the last to finish. */
    if (worker->busy-- >= MIN(worker->user_count, worker->cursor.share) || worker->busy == 0 ||
        worker->exhausted)
        condition_broadcast(&worker->waking);
}

static int await_change(struct load_worker *worker, const char *what, uint64_t until_ns)
{
    int result = condition_wait(&worker->waking, what, until_ns);
    return result == -ETIME ? 0 : result;
}

/* With a fixed number of connections, the user that has been idle longest goes next, so that all
 * connections are used. Otherwise the most recent one does, so that few are open. */
static int assign_work(struct load_worker *worker, struct work_item item)
{
    bool elastic = worker->cursor.phase_run->phase.elastic;
    struct virtual_user *user;
    if (queue_is_empty(&worker->idle) || (!elastic && worker->user_count < worker->cursor.share)) {
        TRY(load_worker_add_user(worker, &user));
    } else {
        user =
            CONTAINER_OF(elastic ? queue_take_last(&worker->idle) : queue_take_first(&worker->idle),
                         struct virtual_user, link);
        condition_broadcast(&user->waking);
    }
    user->item = item;
    list_push(&worker->active, &user->active);
    worker->busy++;
    return 0;
}

static int dispatch_closed_loop(struct load_worker *worker)
{
    struct schedule_cursor *cursor = &worker->cursor;
    while (!worker->exhausted) {
        schedule_cursor_update_share(cursor, fiber_now());
        while (worker->busy < MAX(cursor->share, schedule_cursor_has_reserve(cursor)))
            TRY(assign_work(worker, (struct work_item){0}));
        if (worker->busy == 0 && phase_run_is_exhausted(cursor->phase_run, fiber_now()))
            break;
        bool is_settled = worker->busy > 0 && !cursor->follows_stages;
        TRY(await_change(worker, "the end", is_settled ? NEVER : fiber_after(IDLE_POLL_NS)));
    }
    return 0;
}

/* Returns 1 if it had to wait, and -ENODATA if the others have done the rest meanwhile. */
static int await_room(struct load_worker *worker)
{
    const struct phase_run *phase_run = worker->cursor.phase_run;
    int waited = 0;
    while (worker->busy >= worker->cursor.share) {
        bool has_no_users = worker->cursor.share == 0;
        if (has_no_users ? phase_run_is_exhausted(phase_run, fiber_now())
                         : phase_run_is_stopped(phase_run))
            return -ENODATA;
        waited |= !has_no_users;
        TRY(await_change(worker, "a free connection",
                         has_no_users ? fiber_after(IDLE_POLL_NS) : NEVER));
    }
    return waited;
}

/* The rate may change while it waits. Returns -ENODATA if the phase ends first. */
static int await_due(struct load_worker *worker, struct work_item *item)
{
    const struct phase_run *phase_run = worker->cursor.phase_run;
    while (!phase_run_is_stopped(phase_run) && fiber_now() < MIN(item->due_ns, phase_run->end_ns)) {
        if (item->due_ns == NEVER && phase_run->end_ns == NEVER)
            return -ENODATA;
        TRY(await_change(worker, "the next op", MIN(item->due_ns, phase_run->end_ns)));
        if (!item->logged)
            item->due_ns = schedule_due(&worker->cursor.schedule, item->unit);
    }
    return phase_run_is_stopped(phase_run) || item->due_ns >= phase_run->end_ns ? -ENODATA : 0;
}

/* Between two new connections, the worker looks for answers that would free an old one. */
static int pace_new_users(struct load_worker *worker)
{
    if (!worker->cursor.phase_run->phase.elastic || !queue_is_empty(&worker->idle))
        return 0;
    int result = await_change(worker, "a free connection", worker->next_user_ns);
    worker->next_user_ns = fiber_after(NEW_USER_GAP_NS);
    return result;
}

static int dispatch(struct load_worker *worker, struct work_item *item)
{
    TRY(await_due(worker, item));
    TRY(pace_new_users(worker));
    return assign_work(worker, *item);
}

static int claim(struct load_worker *worker, struct work_item *item)
{
    if (UNLIKELY(worker->cursor.phase_run->phase.replay))
        return replay_claim(worker, item);
    return schedule_cursor_claim(&worker->cursor, fiber_now(), item) ? 0 : -ENODATA;
}

static int dispatch_open_loop(struct load_worker *worker)
{
    for (struct work_item item = {0};;) {
        int waited = await_room(worker);
        worker->ran_short |= waited == -ECANCELED && worker->cursor.share > 0;
        TRY(waited);
        TRY(claim(worker, &item));
        worker->ran_short |=
            waited && item.due_ns < MIN(fiber_now(), worker->cursor.phase_run->end_ns);

        int result = dispatch(worker, &item);
        if (result < 0) {
            recorder_add_unsent(&worker->recorder, &item, fiber_now());
            free(item.logged);
            return result;
        }
    }
}

static int await_users(struct load_worker *worker)
{
    while (worker->busy > 0)
        TRY(await_change(worker, "the last ops", NEVER));
    return 0;
}

static void cut_off(struct load_worker *worker)
{
    worker->cut_off = true;
    LIST_FOR_EACH(link, &worker->active) {
        struct virtual_user *user = CONTAINER_OF(link, struct virtual_user, active);
        if (user->scope)
            scope_cancel(user->scope, CANCEL_SHUTDOWN);
    }
    SHIELD(cutting_off);
    IGNORE(await_users(worker));
}

int load_worker_dispatch(void *argument)
{
    struct load_worker *worker = argument;
    user_pool_free_retired(&worker->users);
    worker->exhausted = worker->cut_off = worker->ran_short = false;
    worker->slowest.time_ns = 0;
    int result = phase_is_paced(&worker->cursor.phase_run->phase) ? dispatch_open_loop(worker)
                                                                  : dispatch_closed_loop(worker);
    if (result == -ENOMEM || await_users(worker) < 0)
        cut_off(worker);
    return result == -ENOMEM ? result : 0;
}
