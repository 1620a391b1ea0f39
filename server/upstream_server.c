#include "server/upstream_server.h"

#include "base/memory.h"
#include "base/thread.h"
#include "sched/runtime.h"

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

struct upstream_server *upstream_server_create(const struct upstream_config *config,
                                               struct tls_context *tls, const struct url *url,
                                               const struct address *address)
{
    struct upstream_server *server =
        must(memory_exclusive(sizeof *server + runtime_workers() * sizeof server->leases[0]));
    server->url = url;
    server->endpoint = (struct http_endpoint){
        .version = config->protocol == UPSTREAM_H2 ? HTTP_2 : HTTP_1_1,
        .tls = url->scheme == URL_HTTPS ? tls : NULL,
        .server_name = config->tls.server_name ? config->tls.server_name : url->location.host,
    };
    if (address) {
        server->endpoint.addresses = (struct address_list){.items = {*address}, .count = 1};
        address_text(address, server->name.text);
    } else {
        locate(server, &url->location);
    }
    server->pool =
        must(http_pool_create(&server->endpoint, HTTP_POOL_PER_WORKER, config->pool.max_idle));
    server->attempts = METRIC_OPEN(METRIC_UPSTREAM_ATTEMPTS, config->name, server->name.text);
    return server;
}

void upstream_server_destroy(struct upstream_server *server)
{
    link_remove(&server->link);
    http_pool_destroy(server->pool);
    metric_close(server->attempts);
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

/* Once it is in no line-up the counts only fall, so a sum that is out of date is too high. */
bool upstream_server_is_abandoned(const struct upstream_server *server)
{
    if (atomic_load(&server->lineups) > 0)
        return false;
    long leases = 0;
    for (unsigned i = 0; i < runtime_workers(); i++)
        leases += atomic_load(&server->leases[i].count);
    return leases == 0;
}
