#include "server/upstream/upstream_server.h"

#include "base/memory.h"
#include "base/thread.h"
#include "sched/runtime.h"

#include <math.h>

static void locate(struct upstream_server *server, const struct location *location)
{
    struct address_list *addresses = &server->endpoint.addresses;
    server->name = location_format(location);
    if (location->kind == HOST_UNIX) {
        addresses->count = address_from_path(&addresses->items[0], location->host);
        return;
    }
    /* With no name to look up, this neither blocks nor fails. */
    struct problem problem;
    IGNORE(address_resolve(addresses, location->host, location->port, &problem));
}

static double read_up(struct observed_gauge *gauge)
{
    const struct upstream_server *server = CONTAINER_OF(gauge, struct upstream_server, up);
    return *server->retired ? NAN : (double)server_is_available(&server->health, clock_now());
}

static double read_draining(struct observed_gauge *gauge)
{
    const struct upstream_server *server = CONTAINER_OF(gauge, struct upstream_server, draining);
    return *server->retired ? NAN : (double)server->health.draining;
}

static double read_in_flight(struct observed_gauge *gauge)
{
    const struct upstream_server *server = CONTAINER_OF(gauge, struct upstream_server, in_flight);
    return *server->retired ? NAN : (double)server_handle_status(server->handle).in_flight;
}

static void open_metrics(struct upstream_server *server)
{
    const char *const labels[] = {server->upstream->name, server->name.text};
    server->attempts = metric_open(METRIC_UPSTREAM_ATTEMPTS, labels);
    server->ejections = metric_open(METRIC_UPSTREAM_EJECTIONS, labels);
    if (server->upstream->health.enabled)
        server->checks = metric_open(METRIC_UPSTREAM_HEALTH_CHECKS, labels);
    observed_gauge_open(&server->up, METRIC_UPSTREAM_SERVER_UP, labels, read_up);
    observed_gauge_open(&server->draining, METRIC_UPSTREAM_SERVER_DRAINING, labels, read_draining);
    observed_gauge_open(&server->in_flight, METRIC_UPSTREAM_SERVER_IN_FLIGHT, labels,
                        read_in_flight);
}

static const enum http_version versions[] = {
    [UPSTREAM_HTTP1] = HTTP_1_1, [UPSTREAM_H2] = HTTP_2, [UPSTREAM_FASTCGI] = HTTP_FASTCGI};

/* An idle connection holds one of php-fpm's few processes, and only the user knows how few. */
static size_t max_idle_of(const struct upstream_config *upstream)
{
    const struct pool_config *pool = &upstream->pool;
    return upstream->protocol == UPSTREAM_FASTCGI && !GIVEN(pool, max_idle) ? 0 : pool->max_idle;
}

struct upstream_server *upstream_server_create(const struct upstream_config *upstream,
                                               const struct upstream_server_config *config,
                                               struct tls_context *tls, const atomic_bool *retired,
                                               const struct address *address)
{
    const struct url *url = &config->url;
    struct upstream_server *server =
        must(memory_exclusive(sizeof *server + runtime_workers() * sizeof server->leases[0]));
    server->upstream = upstream;
    server->config = config;
    server->url = url;
    server->retired = retired;
    server->health.unhealthy = server->health.awaits_check =
        upstream->health.initial == INITIAL_UNHEALTHY;
    server->endpoint = (struct http_endpoint){
        .version = versions[upstream->protocol],
        .tls = url->scheme == URL_HTTPS ? tls : NULL,
        .server_name = upstream->tls.server_name ? upstream->tls.server_name : url->location.host,
    };
    if (address) {
        server->endpoint.addresses = (struct address_list){.items = {*address}, .count = 1};
        address_text(address, server->name.text);
    } else {
        locate(server, &url->location);
    }
    server->pool =
        must(http_pool_create(&server->endpoint, HTTP_POOL_PER_WORKER, max_idle_of(upstream)));
    server_handle_attach(server);
    open_metrics(server);
    return server;
}

void upstream_server_destroy(struct upstream_server *server)
{
    link_remove(&server->link);
    http_pool_destroy(server->pool);
    metric_close(server->attempts);
    observed_gauge_close(&server->up);
    observed_gauge_close(&server->draining);
    observed_gauge_close(&server->in_flight);
    metric_close(server->ejections);
    metric_close(server->checks);
    server_handle_detach(server);
    free(server);
}

static void add_leases(struct upstream_server *server, long amount)
{
    atomic_long *own = &server->leases[thread_index()].count;
    atomic_store_explicit(own, atomic_load_explicit(own, memory_order_relaxed) + amount,
                          memory_order_release);
}

void upstream_server_lease(struct upstream_server *server)
{
    add_leases(server, 1);
}

void upstream_server_release(struct upstream_server *server)
{
    add_leases(server, -1);
}

long upstream_server_count_leases(const struct upstream_server *server)
{
    long leases = 0;
    for (unsigned i = 0; i < runtime_workers(); i++)
        leases += atomic_load(&server->leases[i].count);
    return leases;
}

/* A sum reads a cache line of every worker, so the more there are, the less often it is made. */
long upstream_server_count_requests(struct upstream_server *server)
{
    enum { RECOUNT_NS_A_WORKER = 16 * MICROSECOND };
    struct worker_leases *own = &server->leases[thread_index()];
    long own_count = atomic_load_explicit(&own->count, memory_order_relaxed);
    if (fiber_now() >= own->recount_ns) {
        own->elsewhere = upstream_server_count_leases(server) - own_count;
        own->recount_ns = fiber_after((uint64_t)(runtime_workers() - 1) * RECOUNT_NS_A_WORKER);
    }
    return own_count + own->elsewhere +
           atomic_load_explicit(&server->handle->tunnels, memory_order_relaxed);
}

/* Once it is in no snapshot the counts only fall, so a sum that is out of date is too high. */
bool upstream_server_is_abandoned(const struct upstream_server *server)
{
    return atomic_load(&server->snapshots) == 0 && upstream_server_count_leases(server) == 0;
}
