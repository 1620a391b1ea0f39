#include "server/upstream/discovery.h"

#include "base/log.h"
#include "net/dns/dns.h"
#include "sched/supervisor.h"
#include "server/core/resource_check.h"
#include "server/upstream/health_check.h"

#define RETRY_LIMIT_NS (5 * SECOND)
#define DRAIN_CHECK_NS (250 * MILLISECOND)
#define WARNING_PERIOD_NS (60 * SECOND)

/* Time for both families to answer. An address that comes later has been away, and starts afresh.
 */
#define CARRY_OVER_NS (30 * SECOND)

/* The state of discovery_run, which all its fibers share. */
struct resolver {
    struct discovery *discovery;
    size_t next_server; /* where the next fiber starts to look for its name */
    size_t untried;     /* names whose first look-up has not ended */
    uint64_t carries_over_until_ns;
    struct log_limit log_limit;
    bool settled;
};

struct name {
    struct resolver *resolver;
    const struct upstream_server_config *config;
    struct metric *lookups;
    struct list servers; /* of its present addresses */
    enum dns_history history;
    uint64_t retry_ns;
    uint64_t quiet_until_ns;
};

/* The server for one address of a name. It lives on its own fiber's stack. */
struct resolved_server {
    struct link link;
    struct upstream_server *server;
    struct condition ended;
};

/* The arguments of run_resolved_server. */
struct resolved_server_start {
    struct name *name;
    const struct address *address;
    struct condition started;
    bool begun;
};

static int serve_until_removed(struct resolved_server *resolved)
{
    const struct upstream_config *upstream = resolved->server->upstream;
    SCOPE(checks, SCOPE_SUPERVISE, NEVER);
    int result = upstream->health.enabled ? scope_spawn(&checks, "health checks", health_check_run,
                                                        resolved->server, NULL)
                                          : 0;
    if (result == -ENOMEM)
        log_error("upstream %s: cannot start health checks: %s", upstream->name,
                  error_text(result));
    while (link_is_listed(&resolved->link))
        TRY(condition_wait(&resolved->ended, "end of address", NEVER));
    return 0;
}

/* Leaving the supervisor ends the server's HTTP/2 connections, which refer to it. */
static int serve_until_abandoned(struct resolved_server *resolved)
{
    SUPERVISOR(connections);
    resolved->server->endpoint.supervisor = &connections;
    TRY(serve_until_removed(resolved));
    while (!upstream_server_is_abandoned(resolved->server))
        TRY(fiber_sleep_until(fiber_after(DRAIN_CHECK_NS)));
    return 0;
}

/* If it is cancelled, server_set_destroy destroys the server. */
static int run_resolved_server(void *argument)
{
    struct resolved_server_start *start = argument;
    struct name *name = start->name;
    struct discovery *discovery = name->resolver->discovery;
    struct resolved_server resolved = {
        .server = upstream_server_create(discovery->config, name->config, discovery->tls,
                                         discovery->retired, start->address)};
    bool is_carried_over = fiber_now() < name->resolver->carries_over_until_ns &&
                           carry_over_apply(discovery->carry_over, resolved.server);
    if (!is_carried_over && name->history != DNS_NEW)
        resolved.server->health.arrived_ns = fiber_now();
    server_set_add(discovery->server_set, resolved.server);
    list_push(&name->servers, &resolved.link);
    start->begun = true;
    condition_broadcast(&start->started);

    if (serve_until_abandoned(&resolved) == 0)
        upstream_server_destroy(resolved.server);
    link_remove(&resolved.link);
    return 0;
}

static int start_resolved_server(struct name *name, const struct address *address)
{
    struct resolved_server_start start = {.name = name, .address = address};
    TRY(scope_spawn(scope_current(), "address", run_resolved_server, &start, NULL));
    SHIELD(starting);
    while (!start.begun)
        IGNORE(condition_wait(&start.started, "new address", NEVER));
    return 0;
}

static const struct address *address_of(struct link *link)
{
    return &CONTAINER_OF(link, struct resolved_server, link)->server->endpoint.addresses.items[0];
}

static bool has_address(const struct name *name, const struct address *address)
{
    LIST_FOR_EACH(link, &name->servers)
        if (dns_same_address(address_of(link), address))
            return true;
    return false;
}

static bool add_new(struct name *name, const struct dns_answer *answer)
{
    bool changed = false;
    for (size_t i = 0; i < answer->count; i++)
        if (!has_address(name, &answer->items[i]))
            changed |= start_resolved_server(name, &answer->items[i]) == 0;
    return changed;
}

static bool remove_gone(struct name *name, const struct dns_answer *answer)
{
    bool changed = false;
    LIST_FOR_EACH(link, &name->servers) {
        const struct address *address = address_of(link);
        if (address->any.sa_family == answer->unanswered || dns_answer_has(answer, address))
            continue;
        struct resolved_server *resolved = CONTAINER_OF(link, struct resolved_server, link);
        link_remove(link);
        server_set_remove(name->resolver->discovery->server_set, resolved->server);
        condition_broadcast(&resolved->ended);
        changed = true;
    }
    return changed;
}

static void adopt(struct name *name, const struct dns_answer *answer)
{
    bool added = add_new(name, answer);
    if (remove_gone(name, answer) || added)
        server_set_publish(name->resolver->discovery->server_set);
}

static void warn(struct name *name, const char *cause)
{
    if (fiber_now() < name->quiet_until_ns || !log_limit_allows(&name->resolver->log_limit))
        return;
    name->quiet_until_ns = fiber_after(WARNING_PERIOD_NS);
    log_warning("upstream %s: cannot resolve \"%s\": %s%s", name->resolver->discovery->config->name,
                name->config->url.location.host, cause,
                list_is_empty(&name->servers) ? "" : "; keeping its last addresses");
}

/* A reload must not lose the addresses that a failed look-up would have kept. */
static void adopt_carried_over(struct name *name)
{
    const struct location *location = &name->config->url.location;
    AT_EXIT(dns_answer_free) struct dns_answer answer = {.port = location->port};
    if (carry_over_add_addresses(name->resolver->discovery->carry_over, location, &answer) == 0)
        adopt(name, &answer);
}

/* Waiting requests can go on once there is a server, or no more hope of one. */
static void count_first_lookup(struct name *name)
{
    struct resolver *resolver = name->resolver;
    resolver->discovery->has_tried_names = --resolver->untried == 0;
    if (!resolver->settled && (!list_is_empty(&name->servers) || resolver->untried == 0)) {
        resolver->settled = true;
        semaphore_release(&resolver->discovery->first_answer);
    }
}

static uint64_t back_off(struct name *name)
{
    uint64_t least_ns = name->resolver->discovery->dns->min_ttl_ns;
    name->retry_ns = MAX(least_ns, MIN(2 * name->retry_ns, RETRY_LIMIT_NS));
    return name->retry_ns;
}

/* Looks the name up, and sleeps until that is due again. */
static int refresh(struct name *name)
{
    const struct location *location = &name->config->url.location;
    AT_EXIT(dns_answer_free) struct dns_answer answer = {.port = location->port};
    int result = dns_lookup(name->resolver->discovery->dns, location->host, name->history, &answer);
    TRY(scope_check());
    if (result == 0 && !list_is_empty(&name->servers))
        result = resource_check();
    if (result == 0)
        adopt(name, &answer);
    else if (name->history == DNS_NEW)
        adopt_carried_over(name);
    if (result < 0)
        warn(name, result == -ERROR_DNS ? answer.cause : error_text(result));
    metric_count(name->lookups, result == 0 ? IO_RESULT_OK : IO_RESULT_ERROR);
    if (name->history == DNS_NEW)
        count_first_lookup(name);

    bool whole = result == 0 && !answer.unanswered;
    name->history = whole ? DNS_WORKING : DNS_FAILING;
    name->retry_ns = whole ? 0 : back_off(name);
    uint64_t valid_ns = result == 0 ? answer.ttl_ns : NEVER;
    return fiber_sleep_until(fiber_after(whole ? valid_ns : MIN(valid_ns, name->retry_ns)));
}

static const struct upstream_server_config *claim_name(struct resolver *resolver)
{
    const struct upstream_server_config *config;
    do
        config = &resolver->discovery->config->servers.items[resolver->next_server++];
    while (config->url.location.kind != HOST_NAME);
    return config;
}

static int follow_name(void *argument)
{
    struct resolver *resolver = argument;
    struct name name = {.resolver = resolver, .config = claim_name(resolver)};
    name.lookups = METRIC_OPEN(METRIC_DNS_LOOKUPS, resolver->discovery->config->name,
                               location_format(&name.config->url.location).text);
    SCOPE(addresses, SCOPE_SUPERVISE, NEVER);
    while (refresh(&name) == 0 && !*resolver->discovery->retired)
        continue;
    /* The requests that a retired upstream has left keep its last addresses. */
    IGNORE(fiber_sleep_until(NEVER));
    metric_close(name.lookups);
    return 0;
}

int discovery_run(void *argument)
{
    struct discovery *discovery = argument;
    size_t count = upstream_count_names(discovery->config);
    struct resolver resolver = {.discovery = discovery,
                                .untried = count,
                                .carries_over_until_ns = fiber_after(CARRY_OVER_NS)};
    SCOPE(names, SCOPE_SUPERVISE, NEVER);
    for (size_t i = 0; i < count; i++)
        TRY(scope_spawn(&names, "name", follow_name, &resolver, NULL));
    IGNORE(scope_join(&names));
    return 0;
}

void discovery_init(struct discovery *discovery)
{
    semaphore_init(&discovery->first_answer, 0);
}

void discovery_destroy(struct discovery *discovery)
{
    semaphore_destroy(&discovery->first_answer);
}

/* Each waiter hands the permit on to the next. */
int discovery_await_answer(struct discovery *discovery, uint64_t until_ns)
{
    TRY(semaphore_acquire(&discovery->first_answer, until_ns));
    atomic_store(&discovery->answered, true);
    semaphore_release(&discovery->first_answer);
    return 0;
}
