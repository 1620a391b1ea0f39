#include "server/upstream/server_set.h"

#include "base/memory.h"
#include "base/thread.h"
#include "sched/runtime.h"
#include "server/upstream/balance.h"

/* One worker's views that hold a line-up. The lock lets another worker destroy their roster. */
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

/* The line-up's count if the server is not in it. */
static size_t lineup_find(const struct lineup *lineup, const struct upstream_server *server)
{
    size_t index = 0;
    while (index < lineup->count && lineup->servers[index] != server)
        index++;
    return index;
}

/* Whole cache lines, and at least one. */
static size_t credits_per_worker(const struct lineup *lineup)
{
    enum { PER_LINE = CACHE_LINE / sizeof(int64_t) };
    return (lineup->count / PER_LINE + 1) * PER_LINE;
}

int64_t *lineup_own_credits(const struct lineup *lineup)
{
    return lineup->credits + thread_index() * credits_per_worker(lineup);
}

/* A server that is listed twice must draw twice. */
static uint64_t identify(const struct lineup *lineup, size_t index)
{
    uint64_t identity = balance_digest(slice_of(lineup->servers[index]->name.text));
    for (size_t i = 0; i < index; i++)
        if (lineup->nominees[i].identity == identity)
            identity = random_next(&(struct random){identity});
    return identity;
}

static void nominate(struct lineup *lineup)
{
    lineup->credits =
        must(memory_exclusive(runtime_workers() * credits_per_worker(lineup) * sizeof(int64_t)));
    lineup->nominees = must(calloc(MAX(lineup->count, 1), sizeof(struct nominee)));
    for (size_t i = 0; i < lineup->count; i++) {
        struct upstream_server *server = lineup->servers[i];
        lineup->nominees[i] =
            (struct nominee){identify(lineup, i), &server->standing,
                             (unsigned)server->config->weight, server->config->backup};
    }
}

/* The oldest server comes first. */
static struct lineup *line_up(const struct list *servers)
{
    size_t count = 0;
    LIST_FOR_EACH(link, servers)
        count++;
    struct lineup *lineup = must(malloc(sizeof *lineup + count * sizeof(struct upstream_server *)));
    *lineup = (struct lineup){.holders = 1, .count = count};
    LIST_FOR_EACH(link, servers) {
        struct upstream_server *server = CONTAINER_OF(link, struct upstream_server, link);
        atomic_fetch_add(&server->lineups, 1);
        lineup->servers[--count] = server;
    }
    nominate(lineup);
    return lineup;
}

static void let_go(struct roster *roster, struct lineup *lineup)
{
    pthread_mutex_lock(&roster->lock);
    bool last = lineup && --lineup->holders == 0;
    pthread_mutex_unlock(&roster->lock);
    if (!last)
        return;
    for (size_t i = 0; i < lineup->count; i++)
        atomic_fetch_sub(&lineup->servers[i]->lineups, 1);
    free(lineup->nominees);
    free(lineup->credits);
    free(lineup);
}

/* Called with the lock of `held`. */
static void drop_view(struct held_views *held, struct roster_view *view)
{
    queue_remove(&view->link);
    held->count--;
    let_go(view->roster, view->lineup);
    view->lineup = NULL;
}

void roster_init(struct roster *roster)
{
    *roster =
        (struct roster){.views = must(memory_exclusive(runtime_workers() * sizeof *roster->views))};
    pthread_mutex_init(&roster->lock, NULL);
}

static void destroy_servers(struct list *servers)
{
    LIST_FOR_EACH(link, servers)
        upstream_server_destroy(CONTAINER_OF(link, struct upstream_server, link));
}

void roster_destroy(struct roster *roster)
{
    for (unsigned worker = 0; worker < runtime_workers(); worker++) {
        struct held_views *held = lock_held_views(worker);
        if (roster->views[worker].lineup)
            drop_view(held, &roster->views[worker]);
        pthread_mutex_unlock(&held->lock);
    }
    let_go(roster, roster->latest);
    destroy_servers(&roster->present);
    destroy_servers(&roster->removed);
    pthread_mutex_destroy(&roster->lock);
    free(roster->views);
}

void roster_add(struct roster *roster, struct upstream_server *server)
{
    list_push(&roster->present, &server->link);
}

void roster_remove(struct roster *roster, struct upstream_server *server)
{
    link_remove(&server->link);
    list_push(&roster->removed, &server->link);
}

void roster_publish(struct roster *roster)
{
    let_go(roster, atomic_exchange(&roster->latest, line_up(&roster->present)));
}

/* A long request can keep a removed server alive, and its other connections need not wait. */
static void close_idle_of_removed(const struct lineup *before, const struct lineup *after)
{
    for (size_t i = 0; before && i < before->count; i++)
        if (lineup_find(after, before->servers[i]) == after->count)
            http_pool_expire(before->servers[i]->pool, 0);
}

static void catch_up(struct roster_view *view)
{
    struct roster *roster = view->roster;
    struct lineup *before = view->lineup;
    if (before == atomic_load_explicit(&roster->latest, memory_order_relaxed))
        return;
    pthread_mutex_lock(&roster->lock);
    view->lineup = roster->latest;
    view->lineup->holders++;
    pthread_mutex_unlock(&roster->lock);
    close_idle_of_removed(before, view->lineup);
    let_go(roster, before);
}

static void hold_view(struct roster *roster, struct roster_view *view)
{
    struct held_views *held = lock_held_views(thread_index());
    view->roster = roster;
    queue_append(&held->views, &view->link);
    held->count++;
    pthread_mutex_unlock(&held->lock);
}

struct roster_view *roster_view(struct roster *roster)
{
    struct roster_view *view = &roster->views[thread_index()];
    if (UNLIKELY(view->lineup != atomic_load_explicit(&roster->latest, memory_order_relaxed))) {
        if (!view->lineup)
            hold_view(roster, view);
        catch_up(view);
    }
    return view;
}

/* Each view goes to the back of the queue, so the visit needs no place that could disappear. */
void roster_visit_views(bool (*keeps)(const struct lineup *lineup, const void *context),
                        const void *context)
{
    struct held_views *held = lock_held_views(thread_index());
    for (size_t left = held->count; left > 0 && held->count > 0; left--) {
        struct roster_view *view =
            CONTAINER_OF(queue_take_first(&held->views), struct roster_view, link);
        queue_append(&held->views, &view->link);
        catch_up(view);
        if (!keeps(view->lineup, context))
            drop_view(held, view);
        pthread_mutex_unlock(&held->lock);
        IGNORE(fiber_safepoint());
        pthread_mutex_lock(&held->lock);
    }
    pthread_mutex_unlock(&held->lock);
}
