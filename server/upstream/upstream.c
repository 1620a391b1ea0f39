#include "server/upstream/upstream.h"

#include "base/hash/fingerprint.h"
#include "base/log.h"
#include "sched/runtime.h"
#include "sched/supervisor.h"
#include "server/core/tls_setup.h"
#include "server/overload/concurrency_limit.h"
#include "server/overload/retry_budget.h"
#include "server/upstream/health_check.h"
#include "server/upstream/idle_reaper.h"

#define FIRST_CHECK_POLL_NS (5 * MILLISECOND)

static void start_task(const struct upstream *upstream, struct supervisor *supervisor,
                       const char *name, int (*run)(void *argument), void *argument)
{
    int result = supervisor_spawn(supervisor, name, run, argument, runtime_pick_worker(),
                                  PLACEMENT_STEALABLE);
    if (result < 0)
        log_error("upstream %s: cannot start %s: %s", upstream->config->name, name,
                  error_text(result));
}

static void add_fixed_servers(struct upstream *upstream, struct supervisor *supervisor)
{
    const struct upstream_config *config = upstream->config;
    for (size_t i = 0; i < config->servers.count; i++) {
        const struct upstream_server_config *entry = &config->servers.items[i];
        if (entry->url.location.kind == HOST_NAME)
            continue;
        struct upstream_server *server = upstream_server_create(config, entry, upstream->tls,
                                                                &upstream->component.retired, NULL);
        carry_over_apply(&upstream->carry_over, server);
        server->endpoint.supervisor = supervisor;
        server_set_add(&upstream->server_set, server);
        if (config->health.enabled)
            start_task(upstream, supervisor, "health checks", health_check_run, server);
    }
    server_set_publish(&upstream->server_set);
}

static void open_metrics(struct upstream *upstream)
{
    static const enum metric_family counter_families[UPSTREAM_COUNTER_COUNT] = {
        [UPSTREAM_RETRIES] = METRIC_UPSTREAM_RETRIES,
        [UPSTREAM_HEDGES] = METRIC_UPSTREAM_HEDGES,
        [UPSTREAM_HEDGE_WINS] = METRIC_UPSTREAM_HEDGE_WINS,
        [UPSTREAM_OVER_BUDGET] = METRIC_UPSTREAM_OVER_BUDGET,
    };
    static const char *const stage_names[STAGE_COUNT] = {
        [STAGE_DNS] = "dns",
        [STAGE_CONNECT] = "connect",
        [STAGE_TLS_HANDSHAKE] = "tls_handshake",
        [STAGE_UPSTREAM_WAIT] = "upstream_wait",
        [STAGE_TRANSFER] = "transfer",
    };
    for (enum upstream_stage stage = 0; stage < STAGE_COUNT; stage++)
        upstream->stages[stage] =
            METRIC_OPEN(METRIC_STAGE_DURATION, stage_names[stage], upstream->config->name);
    for (enum upstream_counter counter = 0; counter < UPSTREAM_COUNTER_COUNT; counter++)
        upstream->counters[counter] =
            METRIC_OPEN(counter_families[counter], upstream->config->name);
}

static int stop(struct cleanup *cleanup)
{
    struct upstream *upstream = CONTAINER_OF(cleanup, struct upstream, stop);
    server_set_destroy(&upstream->server_set);
    carry_over_release(&upstream->carry_over);
    concurrency_limit_destroy(upstream->concurrency);
    retry_budget_destroy(upstream->budget);
    for (enum upstream_counter counter = 0; counter < UPSTREAM_COUNTER_COUNT; counter++)
        metric_close(upstream->counters[counter]);
    discovery_destroy(&upstream->discovery);
    for (enum upstream_stage stage = 0; stage < STAGE_COUNT; stage++)
        metric_close(upstream->stages[stage]);
    return 0;
}

/* NULL if it replaces none that is running. */
static struct upstream *take_predecessor(struct upstream *upstream)
{
    struct upstream *old = upstream->predecessor;
    upstream->predecessor = NULL;
    return old && old->component.state == COMPONENT_ACTIVE ? old : NULL;
}

static void take_over(struct upstream *upstream, struct upstream *old)
{
    /* Read first: by the time that this is set, the snapshot has what the look-ups found. */
    const struct carry_over *unused = old->discovery.has_tried_names ? NULL : &old->carry_over;
    carry_over_init(&upstream->carry_over, server_set_view(&old->server_set)->snapshot, unused);
}

static void init_discovery(struct upstream *upstream)
{
    upstream->discovery = (struct discovery){.config = upstream->config,
                                             .dns = &upstream->source->dns,
                                             .tls = upstream->tls,
                                             .retired = &upstream->component.retired,
                                             .server_set = &upstream->server_set,
                                             .carry_over = &upstream->carry_over};
    discovery_init(&upstream->discovery);
}

static int load(struct component *component)
{
    struct upstream *upstream = CONTAINER_OF(component, struct upstream, component);
    struct supervisor *supervisor = component->work;
    struct upstream *old = take_predecessor(upstream);
    open_metrics(upstream);
    if (upstream->tls)
        tls_context_publish(upstream->tls);
    upstream->concurrency = concurrency_limit_create(upstream->config, &component->retired,
                                                     old ? old->concurrency : NULL);
    upstream->budget = retry_budget_create(runtime_workers(), fiber_now());
    init_discovery(upstream);
    server_set_init(&upstream->server_set);
    if (old)
        take_over(upstream, old);
    add_fixed_servers(upstream, supervisor);
    if (upstream_count_names(upstream->config) > 0)
        start_task(upstream, supervisor, "discovery", discovery_run, &upstream->discovery);
    else
        carry_over_release(&upstream->carry_over);
    upstream->stop = (struct cleanup){.name = "servers", .run = stop};
    return scope_add_cleanup(&supervisor->scope, &upstream->stop);
}

static void release(struct component *component)
{
    struct upstream *upstream = CONTAINER_OF(component, struct upstream, component);
    tls_context_free(upstream->tls);
    server_config_free(upstream->source);
}

uint64_t upstream_digest(const struct upstream_config *config, const struct dns_config *dns)
{
    uint64_t digest = fingerprint_add_number(
        config->section.digest, upstream_count_names(config) > 0 ? dns->section.digest : 0);
    return upstream_tls_add_files(&config->tls, digest, fingerprint_add_file);
}

struct upstream *upstream_prepare(struct server_config *source,
                                  const struct upstream_config *config,
                                  struct diagnostics *diagnostics)
{
    static const struct component_kind kind = {"upstream", load, .release = release};
    struct upstream *upstream = component_create(&kind, sizeof *upstream, config->name);
    upstream->source = server_config_share(source);
    upstream->config = config;
    upstream->balancer.config = config;
    upstream->tls = tls_setup_upstream(config, diagnostics);
    return upstream;
}

size_t upstream_count_servers(struct upstream *upstream)
{
    return server_set_view(&upstream->server_set)->snapshot->count;
}

static int await_first_answer(struct upstream *upstream, uint64_t until_ns)
{
    if (discovery_has_answered(&upstream->discovery))
        return 0;
    uint64_t began_ns = fiber_now();
    int result = discovery_await_answer(&upstream->discovery, until_ns);
    metric_observe(upstream->stages[STAGE_DNS], clock_between(began_ns, fiber_now()));
    return result;
}

static struct upstream_server *choose(const struct upstream *upstream,
                                      const struct server_snapshot *snapshot,
                                      const struct balance_context *context)
{
    if (snapshot->count > 1)
        return balancer_select(&upstream->balancer, snapshot, context);
    return UNLIKELY(server_is_out(&snapshot->servers[0]->health)) ? NULL : snapshot->servers[0];
}

bool upstream_can_serve(struct upstream *upstream)
{
    const struct server_snapshot *snapshot = server_set_view(&upstream->server_set)->snapshot;
    for (size_t i = 0; i < snapshot->count; i++)
        if (!server_is_out(snapshot->candidates[i].health))
            return true;
    return snapshot->count == 0 && !upstream->discovery.has_tried_names;
}

static bool awaits_first_check(const struct server_snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->count; i++)
        if (snapshot->servers[i]->health.awaits_check && !snapshot->servers[i]->health.draining)
            return true;
    return false;
}

/* Without this, `initial: unhealthy` would fail the requests that come just after a start. */
static int choose_after_first_check(struct upstream *upstream,
                                    const struct balance_context *context, uint64_t until_ns,
                                    struct upstream_server **server)
{
    for (;;) {
        const struct server_snapshot *snapshot = server_set_view(&upstream->server_set)->snapshot;
        /* Read first: a server turns healthy before it ceases to await its check. */
        bool has_hope = awaits_first_check(snapshot) && !upstream->component.retired;
        if (snapshot->count > 0 && (*server = choose(upstream, snapshot, context)))
            return 0;
        if (!has_hope || fiber_after(FIRST_CHECK_POLL_NS) >= until_ns)
            return -EHOSTDOWN;
        TRY(fiber_sleep_until(fiber_after(FIRST_CHECK_POLL_NS)));
    }
}

int upstream_pick(struct upstream *upstream, const struct balance_context *context,
                  uint64_t until_ns, struct upstream_server **server)
{
    struct server_set_view *view = server_set_view(&upstream->server_set);
    if (UNLIKELY(view->snapshot->count == 0)) {
        TRY(await_first_answer(upstream, until_ns));
        view = server_set_view(&upstream->server_set);
        if (view->snapshot->count == 0)
            return -ERROR_DNS;
    }
    *server = choose(upstream, view->snapshot, context);
    if (UNLIKELY(!*server))
        TRY(choose_after_first_check(upstream, context, until_ns, server));
    upstream_server_lease(*server);
    return 0;
}

struct upstream_server *upstream_pick_by_handle(struct upstream *upstream,
                                                const struct balance_context *context,
                                                const struct server_handle *handle)
{
    const struct server_snapshot *snapshot = server_set_view(&upstream->server_set)->snapshot;
    for (size_t i = 0; i < snapshot->count; i++) {
        struct upstream_server *server = snapshot->servers[i];
        if (server->handle == handle && !server_is_out(&server->health) &&
            !balance_context_avoids(context, server)) {
            upstream_server_lease(server);
            return server;
        }
    }
    return NULL;
}

int upstream_open_call(struct upstream_server *server, struct http_call *call,
                       const struct http_call_options *options)
{
    int result = http_call_open(call, server->pool, options);
    if (LIKELY(result != -EMFILE && result != -ENFILE))
        return result;
    idle_reaper_reclaim(RECLAIM_FOR_CONNECT);
    return http_call_open(call, server->pool, options);
}

void upstream_release(struct upstream *upstream, struct upstream_server *server,
                      enum server_outcome outcome)
{
    const struct server_snapshot *snapshot = server_set_view(&upstream->server_set)->snapshot;
    if (snapshot->count > 1)
        balancer_report(&upstream->balancer, snapshot, server, outcome);
    upstream_server_release(server);
}
