#include "server/upstream/server_handle.h"

#include "base/memory.h"
#include "server/upstream/outlier.h"
#include "server/upstream/upstream_server.h"

#include <pthread.h>
#include <search.h>

/* An address may leave DNS while its server restarts. Much later, it is another server's. */
#define ABSENCE_NS (3600 * SECOND)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *handles; /* a tree, in the order of by_names */
static struct list absent_handles;

static int compare(struct slice a, struct slice b)
{
    if (a.size != b.size)
        return a.size < b.size ? -1 : 1;
    return a.size > 0 ? memcmp(a.data, b.data, a.size) : 0;
}

static int by_names(const void *left, const void *right)
{
    const struct server_handle *a = left, *b = right;
    return compare(a->upstream, b->upstream) ?: compare(a->label, b->label);
}

static struct server_handle *create(struct slice upstream, struct slice label)
{
    struct server_handle *handle = must(malloc(sizeof *handle + upstream.size + label.size));
    char *names = (char *)(handle + 1);
    memcpy(mempcpy(names, upstream.data, upstream.size), label.data, label.size);
    *handle = (struct server_handle){.holders = 1,
                                     .upstream = {names, upstream.size},
                                     .label = {names + upstream.size, label.size}};
    must(tsearch(handle, &handles, by_names));
    return handle;
}

static void destroy(struct server_handle *handle)
{
    link_remove(&handle->absent);
    tdelete(handle, &handles, by_names);
    free(handle);
}

static struct server_handle *find(struct slice upstream, struct slice label)
{
    LIST_FOR_EACH(link, &absent_handles) {
        struct server_handle *handle = CONTAINER_OF(link, struct server_handle, absent);
        if (handle->kept_until_ns <= clock_now())
            destroy(handle);
    }
    struct server_handle **found =
        tfind(&(struct server_handle){.upstream = upstream, .label = label}, &handles, by_names);
    if (!found)
        return NULL;
    link_remove(&(*found)->absent);
    return server_handle_share(*found);
}

struct server_handle *server_handle_find(struct slice upstream, struct slice label)
{
    pthread_mutex_lock(&lock);
    struct server_handle *handle = find(upstream, label);
    pthread_mutex_unlock(&lock);
    return handle;
}

/* Only the last holder takes the lock, so that `find` never meets a handle that is being freed. */
void server_handle_release(struct server_handle *handle)
{
    for (size_t holders = handle->holders; holders > 1;)
        if (atomic_compare_exchange_weak(&handle->holders, &holders, holders - 1))
            return;
    pthread_mutex_lock(&lock);
    bool is_last = --handle->holders == 0;
    if (is_last && handle->is_drained && handle->is_from_dns) {
        handle->kept_until_ns = clock_now() + ABSENCE_NS;
        list_push(&absent_handles, &handle->absent);
    } else if (is_last) {
        destroy(handle);
    }
    pthread_mutex_unlock(&lock);
}

static struct upstream_server *server_of(struct link *link)
{
    return CONTAINER_OF(link, struct upstream_server, among_handle);
}

/* The newest file also counts for the requests that earlier ones have left. */
static void apply_drain(struct server_handle *handle)
{
    LIST_FOR_EACH(link, &handle->servers) {
        struct upstream_server *server = server_of(link);
        const struct upstream_server *newest = server_of(handle->servers.first);
        server->health.draining = handle->is_drained || server->config->drain ||
                                  (newest->upstream != server->upstream && newest->config->drain);
    }
}

void server_handle_attach(struct upstream_server *server)
{
    struct slice upstream = slice_of(server->upstream->name), label = slice_of(server->name.text);
    pthread_mutex_lock(&lock);
    struct server_handle *handle = server->handle =
        find(upstream, label) ?: create(upstream, label);
    handle->is_from_dns = server->url->location.kind == HOST_NAME;
    list_push(&handle->servers, &server->among_handle);
    apply_drain(handle);
    pthread_mutex_unlock(&lock);
}

void server_handle_detach(struct upstream_server *server)
{
    pthread_mutex_lock(&lock);
    link_remove(&server->among_handle);
    apply_drain(server->handle);
    pthread_mutex_unlock(&lock);
    server_handle_release(server->handle);
}

void server_handle_drain(struct server_handle *handle)
{
    pthread_mutex_lock(&lock);
    handle->is_drained = true;
    apply_drain(handle);
    pthread_mutex_unlock(&lock);
}

/* The failures from before the drain were those of the process that has been replaced. */
void server_handle_resume(struct server_handle *handle)
{
    pthread_mutex_lock(&lock);
    if (handle->is_drained)
        LIST_FOR_EACH(link, &handle->servers) {
            outlier_reset(&server_of(link)->health, fiber_now());
            server_of(link)->health.arrived_ns = fiber_now();
        }
    handle->is_drained = false;
    apply_drain(handle);
    pthread_mutex_unlock(&lock);
}

static void describe(const struct upstream_server *server, struct server_status *status)
{
    if (server->config->drain)
        status->drain = DRAIN_BY_FILE;
    status->health = server->health.unhealthy                          ? SERVER_UNHEALTHY
                     : server_is_ejected(&server->health, clock_now()) ? SERVER_EJECTED
                                                                       : SERVER_UP;
    status->passed_ns = server->upstream->health.enabled ? server->passed_ns : NEVER;
}

struct server_status server_handle_status(const struct server_handle *handle)
{
    pthread_mutex_lock(&lock);
    struct server_status status = {.drain = handle->is_drained ? DRAIN_BY_ADMIN : DRAIN_NONE,
                                   .health = SERVER_ABSENT};
    if (!list_is_empty(&handle->servers))
        describe(server_of(handle->servers.first), &status);
    LIST_FOR_EACH(link, &handle->servers)
        status.in_flight += upstream_server_count_leases(server_of(link));
    pthread_mutex_unlock(&lock);
    /* Last, because a lease becomes a tunnel before it ends. */
    status.in_flight = MAX(status.in_flight, 0) + handle->tunnels;
    return status;
}
