#include "server/upstream.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/thread.h"
#include "sched/runtime.h"
#include "server/tls_setup.h"

struct turn {
    CACHE_ALIGNED size_t next;
};

void upstream_prepare(struct upstream *upstream, const struct upstream_config *config,
                      struct mistakes *mistakes)
{
    *upstream = (struct upstream){.config = config, .tls = tls_setup_upstream(config, mistakes)};
}

void upstream_free(struct upstream *upstream)
{
    tls_context_free(upstream->tls);
}

static void start_server(struct upstream *upstream, struct upstream_server *server,
                         const struct url *url, struct supervisor *upkeep)
{
    const struct upstream_config *config = upstream->config;
    server->url = url;
    server->name = location_format(&url->location);
    server->endpoint.version = config->protocol == UPSTREAM_H2 ? HTTP_2 : HTTP_1_1;
    server->endpoint.supervisor = upkeep;
    server->endpoint.tls = url->scheme == URL_HTTPS ? upstream->tls : NULL;
    server->endpoint.server_name =
        config->tls.server_name ? config->tls.server_name : url->location.host;

    struct problem problem;
    if (address_resolve(&server->endpoint.addresses, url->location.host, url->location.port,
                        &problem) < 0)
        log_warning("upstream %s: %s", config->name, problem.text);
    server->pool =
        must(http_pool_create(&server->endpoint, HTTP_POOL_PER_WORKER, config->pool.max_idle));
    server->attempts = METRIC_OPEN(METRIC_UPSTREAM_ATTEMPTS, config->name, server->name.text);
}

void upstream_start(struct upstream *upstream, const struct dns_config *dns,
                    struct supervisor *upkeep)
{
    static const char *const stage_names[STAGE_COUNT] = {
        [STAGE_CONNECT] = "connect",
        [STAGE_TLS_HANDSHAKE] = "tls_handshake",
        [STAGE_UPSTREAM_WAIT] = "upstream_wait",
        [STAGE_TRANSFER] = "transfer",
    };
    (void)dns;
    const struct upstream_config *config = upstream->config;
    upstream->turns = must(memory_exclusive(runtime_workers() * sizeof *upstream->turns));
    upstream->servers = must(calloc(config->servers.count, sizeof *upstream->servers));
    for (size_t i = 0; i < config->servers.count; i++)
        start_server(upstream, &upstream->servers[i], &config->servers.items[i].url, upkeep);
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
        upstream->stages[stage] =
            METRIC_OPEN(METRIC_STAGE_DURATION, stage_names[stage], config->name);
}

void upstream_stop(struct upstream *upstream)
{
    for (size_t i = 0; i < upstream->config->servers.count; i++) {
        http_pool_destroy(upstream->servers[i].pool);
        metric_close(upstream->servers[i].attempts);
    }
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
        metric_close(upstream->stages[stage]);
    free(upstream->servers);
    free(upstream->turns);
}

struct upstream_server *upstream_pick(struct upstream *upstream,
                                      const struct upstream_server *failed)
{
    size_t count = upstream->config->servers.count;
    if (count == 1)
        return upstream->servers;
    size_t turn =
        failed ? (size_t)(failed - upstream->servers) + 1 : upstream->turns[thread_index()].next++;
    return &upstream->servers[turn % count];
}

void upstream_expire_idle(struct upstream *upstream)
{
    for (size_t i = 0; i < upstream->config->servers.count; i++)
        http_pool_expire(upstream->servers[i].pool, upstream->config->pool.idle_timeout_ns);
}
