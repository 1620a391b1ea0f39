#include "server/upstream/server_set.h"

#include "base/memory.h"
#include "base/thread.h"
#include "sched/runtime.h"
#include "server/upstream/balance.h"

/* One worker's views that hold a snapshot. The lock lets another worker destroy their set. */
struct held_views {
    CACHE_ALIGNED pthread_mutex_t lock;
    struct queue views;
    size_t count;
};

static struct held_views held_by_worker[MAX_WORKERS];

static struct held_views *lock_held_views(unsigned worker)
{
    struct held_views *held = &held_by_worker[worker];
    pthread_mutex_lock(&held->lock);
    if (held->count == 0)
        queue_init(&held->views);
    return held;
}

/* The snapshot's count if the server is not in it. */
static size_t server_snapshot_find(const struct server_snapshot *snapshot,
                                   const struct upstream_server *server)
{
    size_t index = 0;
    while (index < snapshot->count && snapshot->servers[index] != server)
        index++;
    return index;
}

/* Whole cache lines, and at least one. */
static size_t credits_per_worker(const struct server_snapshot *snapshot)
{
    enum { PER_LINE = CACHE_LINE / sizeof(int64_t) };
    return (snapshot->count / PER_LINE + 1) * PER_LINE;
}

int64_t *server_snapshot_own_credits(const struct server_snapshot *snapshot)
{
    return snapshot->credits + thread_index() * credits_per_worker(snapshot);
}

/* A server that is listed twice must draw twice. */
static uint64_t identify(const struct server_snapshot *snapshot, size_t index)
{
    uint64_t identity = balance_digest(slice_of(snapshot->servers[index]->name.text));
    for (size_t i = 0; i < index; i++)
        if (snapshot->candidates[i].identity == identity)
            identity = random_next(&(struct random){identity});
    return identity;
}

static void fill_candidates(struct server_snapshot *snapshot)
{
    snapshot->credits =
        must(memory_exclusive(runtime_workers() * credits_per_worker(snapshot) * sizeof(int64_t)));
    snapshot->candidates = must(calloc(MAX(snapshot->count, 1), sizeof(struct balance_candidate)));
    for (size_t i = 0; i < snapshot->count; i++) {
        struct upstream_server *server = snapshot->servers[i];
        snapshot->candidates[i] =
            (struct balance_candidate){identify(snapshot, i), &server->health,
                                       (unsigned)server->config->weight, server->config->backup};
    }
}

/* The oldest server comes first. */
static struct server_snapshot *create_snapshot(const struct list *servers)
{
    size_t count = 0;
    LIST_FOR_EACH(link, servers)
        count++;
    struct server_snapshot *snapshot =
        must(malloc(sizeof *snapshot + count * sizeof(struct upstream_server *)));
    *snapshot = (struct server_snapshot){.holders = 1, .count = count};
    LIST_FOR_EACH(link, servers) {
        struct upstream_server *server = CONTAINER_OF(link, struct upstream_server, link);
        atomic_fetch_add(&server->snapshots, 1);
        snapshot->servers[--count] = server;
    }
    fill_candidates(snapshot);
    return snapshot;
}

static void release_snapshot(struct server_set *server_set, struct server_snapshot *snapshot)
{
    pthread_mutex_lock(&server_set->lock);
    bool last = snapshot && --snapshot->holders == 0;
    pthread_mutex_unlock(&server_set->lock);
    if (!last)
        return;
    for (size_t i = 0; i < snapshot->count; i++)
        atomic_fetch_sub(&snapshot->servers[i]->snapshots, 1);
    free(snapshot->candidates);
    free(snapshot->credits);
    free(snapshot);
}

/* Called with the lock of `held`. */
static void drop_view(struct held_views *held, struct server_set_view *view)
{
    queue_remove(&view->link);
    held->count--;
    release_snapshot(view->server_set, view->snapshot);
    view->snapshot = NULL;
}

void server_set_init(struct server_set *server_set)
{
    *server_set = (struct server_set){
        .views = must(memory_exclusive(runtime_workers() * sizeof *server_set->views))};
    pthread_mutex_init(&server_set->lock, NULL);
}

static void destroy_servers(struct list *servers)
{
    LIST_FOR_EACH(link, servers)
        upstream_server_destroy(CONTAINER_OF(link, struct upstream_server, link));
}

void server_set_destroy(struct server_set *server_set)
{
    for (unsigned worker = 0; worker < runtime_workers(); worker++) {
        struct held_views *held = lock_held_views(worker);
        if (server_set->views[worker].snapshot)
            drop_view(held, &server_set->views[worker]);
        pthread_mutex_unlock(&held->lock);
    }
    release_snapshot(server_set, server_set->latest);
    destroy_servers(&server_set->present);
    destroy_servers(&server_set->removed);
    pthread_mutex_destroy(&server_set->lock);
    free(server_set->views);
}

void server_set_add(struct server_set *server_set, struct upstream_server *server)
{
    list_push(&server_set->present, &server->link);
}

void server_set_remove(struct server_set *server_set, struct upstream_server *server)
{
    link_remove(&server->link);
    list_push(&server_set->removed, &server->link);
}

void server_set_publish(struct server_set *server_set)
{
    release_snapshot(server_set,
                     atomic_exchange(&server_set->latest, create_snapshot(&server_set->present)));
}

/* A long request can keep a removed server alive, and its other connections need not wait. */
static void close_idle_of_removed(const struct server_snapshot *before,
                                  const struct server_snapshot *after)
{
    for (size_t i = 0; before && i < before->count; i++)
        if (server_snapshot_find(after, before->servers[i]) == after->count)
            http_pool_expire(before->servers[i]->pool, 0);
}

static void catch_up(struct server_set_view *view)
{
    struct server_set *server_set = view->server_set;
    struct server_snapshot *before = view->snapshot;
    if (before == atomic_load_explicit(&server_set->latest, memory_order_relaxed))
        return;
    pthread_mutex_lock(&server_set->lock);
    view->snapshot = server_set->latest;
    view->snapshot->holders++;
    pthread_mutex_unlock(&server_set->lock);
    close_idle_of_removed(before, view->snapshot);
    release_snapshot(server_set, before);
}

static void hold_view(struct server_set *server_set, struct server_set_view *view)
{
    struct held_views *held = lock_held_views(thread_index());
    view->server_set = server_set;
    queue_append(&held->views, &view->link);
    held->count++;
    pthread_mutex_unlock(&held->lock);
}

struct server_set_view *server_set_view(struct server_set *server_set)
{
    struct server_set_view *view = &server_set->views[thread_index()];
    if (UNLIKELY(view->snapshot !=
                 atomic_load_explicit(&server_set->latest, memory_order_relaxed))) {
        if (!view->snapshot)
            hold_view(server_set, view);
        catch_up(view);
    }
    return view;
}

/* Each view goes to the back of the queue, so the visit needs no place that could disappear. */
void server_set_visit_views(bool (*keeps)(const struct server_snapshot *snapshot,
                                          const void *context),
                            const void *context)
{
    struct held_views *held = lock_held_views(thread_index());
    for (size_t left = held->count; left > 0 && held->count > 0; left--) {
        struct server_set_view *view =
            CONTAINER_OF(queue_take_first(&held->views), struct server_set_view, link);
        queue_append(&held->views, &view->link);
        catch_up(view);
        if (!keeps(view->snapshot, context))
            drop_view(held, view);
        pthread_mutex_unlock(&held->lock);
        IGNORE(fiber_safepoint());
        pthread_mutex_lock(&held->lock);
    }
    pthread_mutex_unlock(&held->lock);
}
