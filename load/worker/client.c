/* A client: its connections and the users that share them. The users are fibers of one strand, so
 * their requests can go out in one send. */
#include "load/worker/worker.h"

#include "base/memory.h"
#include "base/thread.h"
#include "load/worker/flow.h"

/* The pause of a closed loop whose attempts keep failing at once. It doubles with each. */
#define FIRST_PAUSE_NS MILLISECOND
#define LONGEST_PAUSE_NS (100 * MILLISECOND)

struct load_client {
    struct strand strand;
    struct load_worker *worker;
    struct connection_set *connections;
    unsigned user_count;
    bool has_run;
    struct queue_link link; /* in the worker's `clients_with_room` */
    struct queue unstarted; /* users that have no fiber yet */
    struct condition user_added;
};

static bool is_slow_failure(enum error_kind cause)
{
    return cause == ERROR_KIND_TIMEOUT || cause == ERROR_KIND_DEADLINE ||
           cause == ERROR_KIND_VERIFY || cause == ERROR_KIND_POLL_TIMEOUT;
}

/* Attempts that fail at once would flood the target for as long as a timed run lasts. A counted run
 * is bounded anyway, but a user that meets a shortage must not use up the others' ops. */
static int back_off_after(struct virtual_user *user, enum error_kind cause)
{
    if (LIKELY(cause == ERROR_KIND_NONE) || is_slow_failure(cause)) {
        user->pause_ns = 0;
        return scope_check();
    }
    const struct phase_run *phase_run = user->worker->cursor.phase_run;
    if (phase_run->unit_limit == UNLIMITED || error_kind_is_shortage(cause)) {
        uint64_t until_ns = fiber_after(user->pause_ns);
        user->pause_ns = MIN(2 * user->pause_ns + FIRST_PAUSE_NS, LONGEST_PAUSE_NS);
        TRY(fiber_sleep_until(MIN(until_ns, phase_run->end_ns)));
    }
    return fiber_yield();
}

static bool is_surplus(const struct load_worker *worker)
{
    return worker->busy > worker->cursor.share &&
           (worker->busy > 1 || !schedule_cursor_has_reserve(&worker->cursor));
}

static void loop_closed(struct virtual_user *user, struct lasting_user *lasting)
{
    struct load_worker *worker = user->worker;
    /* Every client gets an op before any gets two, so that a short run uses all its connections. */
    if (!user->is_first && fiber_yield() < 0)
        return;
    while (!is_surplus(worker)) {
        if (!schedule_cursor_claim(&worker->cursor, fiber_now(), &user->item)) {
            worker->exhausted = true;
            return;
        }
        if (back_off_after(user, flow_run_item(user, lasting)) < 0)
            return;
    }
}

static void count_unsent(struct virtual_user *user)
{
    struct load_worker *worker = user->worker;
    if (phase_is_paced(&worker->cursor.phase_run->phase))
        recorder_add_unsent(&worker->recorder, &user->item, fiber_now());
}

/* The other users carry on, and the result reports the shortage. */
static void count_shortage(struct virtual_user *user)
{
    unsigned first_op = phase_run_op_of(user->worker->cursor.phase_run, 0);
    op_stats_add_attempt(recorder_stats(&user->worker->recorder, first_op),
                         &(struct sample){.cause = ERROR_KIND_MEMORY});
    count_unsent(user);
    user->worker->exhausted = true;
}

static void run_items(struct virtual_user *user, struct lasting_user *lasting)
{
    if (phase_is_paced(&user->worker->cursor.phase_run->phase))
        flow_run_item(user, lasting);
    else
        loop_closed(user, lasting);
}

/* Users are counted as made before they are counted as gone, so they are read in the other order.
 */
static void stop_if_no_user_has_rows(struct phase_run *phase_run)
{
    const struct user_counts *users = phase_run->users;
    unsigned rowless = users->rowless, gone = rowless + users->failed;
    if (rowless > 0 && gone >= users->made)
        phase_run_stop_for_rows(phase_run, fiber_now());
}

static void give_up(struct virtual_user *user, struct lasting_user *lasting)
{
    struct load_worker *worker = user->worker;
    struct schedule_cursor *cursor = &worker->cursor;
    if (phase_is_paced(&cursor->phase_run->phase))
        flow_refuse_item(user, "the `once` of its user failed");
    user_pool_drop(&worker->users, cursor->phase_run, lasting);
    cursor->failed_users = worker->users.failed;
    schedule_cursor_update_share(cursor, fiber_now());
    stop_if_no_user_has_rows(cursor->phase_run);
}

/* A user that a ramp down sends away hangs up. If it returns, its `once` opens the sockets again.
 */
static void hang_up_if_leaving(const struct load_worker *worker, struct lasting_user *lasting)
{
    if (!user_state_has_sockets(&lasting->state) || !worker->cursor.follows_stages ||
        worker->exhausted || phase_is_paced(&worker->cursor.phase_run->phase))
        return;
    user_state_drop_sockets(&lasting->state);
    const struct once_plan *once = &worker->cursor.phase_run->phase.once;
    for (size_t i = 0; i < once->sequence.count; i++)
        lasting->has_run_once &= !worker->workload->ops.items[once->sequence.items[i]].opens_socket;
}

static void work_as(struct virtual_user *user, struct lasting_user *lasting)
{
    uint64_t began_ns = fiber_now();
    int result = flow_run_once(user, lasting);
    if (result == -EPROTO) {
        give_up(user, lasting);
        return;
    }
    if (result == 0) {
        /* The time of `once` is not the stanza's, nor that of its first op. */
        user->item.due_ns += fiber_now() - began_ns;
        run_items(user, lasting);
        hang_up_if_leaving(user->worker, lasting);
    } else {
        count_unsent(user);
        user->worker->exhausted = true;
    }
    user_pool_give_back(&user->worker->users, lasting);
}

/* Once no unique row is left for a new user, the worker makes do with the users that it has. A
 * stanza that is already due waits for one of those. */
static int take_lasting_user(struct load_worker *worker, struct lasting_user **lasting)
{
    struct schedule_cursor *cursor = &worker->cursor;
    struct user_pool *pool = &worker->users;
    int result = user_pool_take(pool, cursor->phase_run, cursor->share, lasting);
    if (result != -ERANGE)
        return result;
    cursor->most_users = pool->count;
    schedule_cursor_update_share(cursor, fiber_now());
    stop_if_no_user_has_rows(cursor->phase_run);
    if (!phase_is_paced(&cursor->phase_run->phase))
        return -ERANGE;
    while (pool->count > 0 && !user_pool_first(pool))
        TRY(condition_wait(&worker->waking, "a user that has a row", NEVER));
    return pool->count > 0 ? user_pool_take(pool, cursor->phase_run, 0, lasting) : -ERANGE;
}

static void work_as_lasting_user(struct virtual_user *user)
{
    struct load_worker *worker = user->worker;
    struct phase_run *phase_run = worker->cursor.phase_run;
    if (!phase_is_paced(&phase_run->phase) &&
        (phase_run_is_stopped(phase_run) || fiber_now() >= phase_run->end_ns)) {
        worker->exhausted = true;
        return;
    }
    struct lasting_user *lasting = NULL;
    int result = take_lasting_user(worker, &lasting);
    if (result == 0)
        work_as(user, lasting);
    else if (result == -ENOMEM)
        count_shortage(user);
    else
        count_unsent(user);
}

static void work(struct virtual_user *user)
{
    struct load_worker *worker = user->worker;
    SCOPE(working, SCOPE_SUPERVISE, NEVER);
    user->scope = &working;
    if (worker->cut_off)
        count_unsent(user);
    else if (worker->cursor.phase_run->phase.keeps_users)
        work_as_lasting_user(user);
    else
        run_items(user, NULL);
    user->scope = NULL;
}

struct connection_set *virtual_user_connections(struct virtual_user *user, unsigned branch)
{
    const struct workload *workload = user->worker->workload;
    if (branch == 0 || workload_is_multiplexed(workload))
        return user->connections;
    if (!user->spares && !(user->spares = calloc(workload->widest_parallel, sizeof(void *))))
        return NULL;
    if (!user->spares[branch])
        user->spares[branch] = connection_set_open(
            workload->targets.items, workload->targets.count,
            &(struct connection_options){.depth = 1, .keeps_alive = workload->keeps_alive});
    return user->spares[branch];
}

static void free_user(struct virtual_user *user)
{
    for (unsigned i = 0; user->spares && i < user->worker->workload->widest_parallel; i++)
        connection_set_close(user->spares[i]);
    free(user->spares);
    free(user);
}

/* Clients are cancelled only when every phase is over, so no dispatcher will read the idle queue
 * again. */
static int run_user(void *argument)
{
    struct virtual_user *user = argument;
    do {
        work(user);
        queue_append(&user->worker->idle, &user->link);
        load_worker_user_done(user);
    } while (condition_wait(&user->waking, "an op", NEVER) == 0);
    queue_remove(&user->link);
    free_user(user);
    return 0;
}

static struct virtual_user *take_unstarted(struct load_client *client)
{
    if (queue_is_empty(&client->unstarted))
        return NULL;
    return CONTAINER_OF(queue_take_first(&client->unstarted), struct virtual_user, link);
}

/* For a user that has no memory for its stack. */
static void drop_user(struct virtual_user *user)
{
    count_shortage(user);
    load_worker_user_done(user);
    free(user);
}

static int run_users(struct load_client *client)
{
    int result = 0;
    SCOPE(users, SCOPE_SUPERVISE, NEVER);
    do {
        for (struct virtual_user *user; (user = take_unstarted(client));) {
            if (scope_spawn(&users, "user", run_user, user, NULL) < 0) {
                result = -ENOMEM;
                drop_user(user);
            }
        }
    } while (condition_wait(&client->user_added, "a new user", NEVER) == 0);
    return result;
}

static int run_multiplexed(struct load_client *client)
{
    SUPERVISOR(connections);
    connection_set_supervise(client->connections, &connections);
    return run_users(client);
}

static int run_client(struct strand *strand, int resumed)
{
    (void)resumed;
    struct load_client *client = CONTAINER_OF(strand, struct load_client, strand);
    const struct workload *workload = client->worker->workload;
    client->has_run = true;
    int result = workload_is_multiplexed(workload) ? run_multiplexed(client)
                 : workload->depth > 1             ? run_users(client)
                                                   : run_user(take_unstarted(client));
    connection_set_close(client->connections);
    return result;
}

static void drop_unstarted(struct load_client *client)
{
    if (client->user_count < client->worker->workload->depth)
        queue_remove(&client->link);
    for (struct virtual_user *user; (user = take_unstarted(client));)
        drop_user(user);
    connection_set_close(client->connections);
}

static void free_client(struct strand *strand)
{
    struct load_client *client = CONTAINER_OF(strand, struct load_client, strand);
    if (!client->has_run)
        drop_unstarted(client);
    free(client);
}

static struct load_client *create_client(struct load_worker *worker)
{
    const struct workload *workload = worker->workload;
    struct load_client *client = memory_exclusive(sizeof *client);
    if (!client)
        return NULL;
    struct connection_options options = {
        .depth = workload->depth,
        .is_shared = workload->depth > 1 && !workload->streams_as_needed,
        .keeps_alive = workload->keeps_alive,
    };
    if (workload_is_multiplexed(workload))
        options.depth *= MAX(workload->widest_parallel, 1);
    client->worker = worker;
    client->connections =
        connection_set_open(workload->targets.items, workload->targets.count, &options);
    queue_init(&client->unstarted);
    strand_pin(&client->strand);
    /* Clients keep their stacks to the end, so one that waited for a stack would wait for ever. */
    client->strand.dispensable = true;
    return client;
}

static int start_client(struct load_worker *worker, struct load_client **started)
{
    static const struct strand_kind kind = {"client", run_client, free_client};
    struct load_client *client = create_client(worker);
    if (!client)
        return -ENOMEM;
    int result = client->connections
                     ? supervisor_start(worker->clients, &client->strand, &kind, thread_index())
                     : -ENOMEM;
    if (result < 0) {
        connection_set_close(client->connections);
        free(client);
        return result;
    }
    worker->client_count++;
    *started = client;
    return 0;
}

/* With a fixed number of connections, users are spread evenly over the clients. Otherwise a client
 * is filled before the next is started. */
static int choose_client(struct load_worker *worker, struct load_client **client)
{
    bool spreads = !worker->cursor.phase_run->phase.elastic &&
                   worker->client_count * worker->workload->depth < worker->cursor.share;
    if (spreads || queue_is_empty(&worker->clients_with_room))
        return start_client(worker, client);
    *client = CONTAINER_OF(queue_take_first(&worker->clients_with_room), struct load_client, link);
    condition_broadcast(&(*client)->user_added);
    return 0;
}

int load_worker_add_user(struct load_worker *worker, struct virtual_user **added)
{
    struct load_client *client;
    struct virtual_user *user = memory_exclusive(sizeof *user);
    int result = user ? choose_client(worker, &client) : -ENOMEM;
    if (result < 0) {
        free(user);
        return result;
    }
    *user = (struct virtual_user){.worker = worker,
                                  .connections = client->connections,
                                  .is_first = client->user_count++ == 0};
    queue_append(&client->unstarted, &user->link);
    if (client->user_count < client->worker->workload->depth)
        queue_append(&worker->clients_with_room, &client->link);
    worker->user_count++;
    *added = user;
    return 0;
}
