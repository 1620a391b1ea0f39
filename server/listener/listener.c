#include "server/listener/listener.h"

#include "base/log.h"
#include "base/memory.h"
#include "net/descriptors.h"
#include "net/socket_open.h"
#include "sched/runtime.h"
#include "server/dispatch/dispatch.h"
#include "server/listener/connection.h"
#include "server/listener/connection_limit.h"
#include "server/listener/quic_listener.h"
#include "server/upstream/idle_reaper.h"

#include <sys/stat.h>

/* The kernel would hold megabytes for each client that does not read, and the TCP memory of the
 * whole machine is gone after a few hundred. A few bulk transfers are faster for being let alone.
 */
enum { CROWD_SIZE = 64, UNSENT_LIMIT = 128 << 10 };

/* For port 0: the port that the kernel picks for TCP may be taken for UDP. */
enum { PORT_TRIES = 8 };

#define ACCEPT_PAUSE_NS (50 * MILLISECOND)
#define DRAIN_CHECK_NS (2 * MILLISECOND)

static struct listener *listener_of(struct component *component)
{
    return CONTAINER_OF(component, struct listener, component);
}

/* Clients wait in the backlog meanwhile. */
static int pause_accepting(const struct listener *listener, int error)
{
    log_warning_limited("listener %s cannot accept, and new clients have to wait: %s",
                        listener_settings(listener)->name, error_text(error));
    if (error == -EMFILE || error == -ENFILE)
        idle_reaper_reclaim(RECLAIM_FOR_ACCEPT);
    return fiber_sleep_until(fiber_after(ACCEPT_PAUSE_NS));
}

/* The admin port may use the reserve, and so may a listener that would otherwise have nobody. */
static void await_descriptors(const struct acceptor *acceptor)
{
    const struct listener *listener = acceptor->listener;
    while (!listener->is_admin && listener->component.work->strands > 0 &&
           !descriptors_remain_for(acceptor->fd, DESCRIPTOR_TO_ACCEPT) &&
           pause_accepting(listener, -EMFILE) == 0) {
    }
}

static void admit(const struct acceptor *acceptor, int fd, const struct address *peer)
{
    struct listener *listener = acceptor->listener;
    if (listener->component.work->strands >= CROWD_SIZE && !address_is_path(peer))
        socket_limit_unsent(fd, UNSENT_LIMIT);
    connection_start(listener, fd, peer);
    if (!descriptor_is_for(fd + 1, DESCRIPTOR_TO_ACCEPT))
        await_descriptors(acceptor);
}

static int accept_connections(void *argument)
{
    const struct acceptor *acceptor = argument;
    struct listener *listener = acceptor->listener;
    for (;;) {
        struct address peer;
        int fd = connection_limit_applies(listener)
                     ? connection_limit_accept(listener, acceptor->fd, &peer)
                     : socket_accept(acceptor->fd, &peer);
        if (fd >= 0)
            admit(acceptor, fd, &peer);
        else if (fd == -ECANCELED)
            return 0;
        else if (fd != -ECONNABORTED)
            IGNORE(pause_accepting(listener, fd));
    }
}

void listener_warn_of_memory(const struct listener *listener)
{
    log_warning_limited("listener %s drops a connection: %s", listener_settings(listener)->name,
                        error_text(-ENOMEM));
}

static int supervise_acceptors(struct listener *listener)
{
    SUPERVISOR(acceptors);
    bool is_limited = connection_limit_applies(listener);
    for (unsigned i = 0; i < listener->sockets.count; i++) {
        listener->acceptors[i] = (struct acceptor){listener, listener->sockets.fds[i]};
        for (unsigned worker = 0; worker < (is_limited ? 1 : runtime_workers()); worker++)
            TRY(supervisor_spawn(&acceptors, "accept", accept_connections, &listener->acceptors[i],
                                 worker, is_limited ? PLACEMENT_STEALABLE : PLACEMENT_PINNED));
    }
    return scope_join(&acceptors.scope);
}

static int accept_everywhere(void *argument)
{
    struct listener *listener = argument;
    int result = supervise_acceptors(listener);
    if (result < 0 && scope_check() == 0)
        log_error("%s cannot accept: %s", listener->component.name, error_text(result));
    listener->accepting = NULL;
    condition_broadcast(&listener->stopped_accepting);
    return 0;
}

static struct listener_metrics *find_metrics(struct listener *listener, const char *name)
{
    struct listener_metrics *metrics = listener->metrics;
    while (metrics && strcmp(metrics->name, name) != 0)
        metrics = metrics->earlier;
    if (metrics)
        return metrics;
    metrics = must(malloc(sizeof *metrics));
    *metrics = (struct listener_metrics){
        .connections = METRIC_OPEN(METRIC_CONNECTIONS, name),
        .connections_open = METRIC_OPEN(METRIC_CONNECTIONS_OPEN, name),
        .connections_limited = connection_limit_applies(listener)
                                   ? METRIC_OPEN(METRIC_CONNECTIONS_LIMITED, name)
                                   : NULL,
        .name = must(strdup(name)),
        .earlier = listener->metrics,
    };
    return listener->metrics = metrics;
}

static void give_metrics(struct listener *listener, struct listener_binding *binding)
{
    const char *name = binding->config->name;
    struct listener_metrics *metrics = binding->metrics = find_metrics(listener, name);
    if (binding->tls && !metrics->full_handshakes) {
        metrics->full_handshakes = METRIC_OPEN(METRIC_TLS_HANDSHAKES, name, "false");
        metrics->resumed_handshakes = METRIC_OPEN(METRIC_TLS_HANDSHAKES, name, "true");
        metrics->handshake_duration = METRIC_OPEN(METRIC_STAGE_DURATION, "tls_handshake", "");
        metrics->handshake_failures = METRIC_OPEN(METRIC_TLS_HANDSHAKE_FAILURES, name);
    }
}

static void close_metrics(struct listener_metrics *metrics)
{
    metric_close(metrics->connections);
    metric_close(metrics->connections_open);
    metric_close(metrics->connections_limited);
    metric_close(metrics->full_handshakes);
    metric_close(metrics->resumed_handshakes);
    metric_close(metrics->handshake_duration);
    metric_close(metrics->handshake_failures);
    metric_close(metrics->quic_connections);
    metric_close(metrics->quic_packets_sent);
    metric_close(metrics->quic_packets_lost);
    for (size_t i = 0; i < COUNT_OF(metrics->quic_replies); i++)
        metric_close(metrics->quic_replies[i]);
    free(metrics->name);
    free(metrics);
}

static const char *scheme_of(const struct listener_binding *binding)
{
    if (binding->config->tcp.enabled)
        return binding->tls ? "tls" : "tcp";
    return binding->tls ? "https" : "http";
}

static void announce(const struct listener *listener)
{
    const char *scheme = scheme_of(listener_binding(listener)),
               *words = listener->is_admin ? "metrics at" : "listening on",
               *path = listener->is_admin ? "/metrics" : "";
    struct location_text address = location_format(&listener->sockets.bound);
    if (listener->sockets.bound.kind == HOST_UNIX)
        log_info("%s %s, as %s://localhost%s", words, address.text, scheme, path);
    else
        log_info("%s %s://%s%s", words, scheme, address.text, path);
    if (listener_settings(listener)->http3)
        log_info("HTTP/3 is on UDP port %u", listener->sockets.bound.port);
}

/* Until now, a failure had to leave the file to its old owner. */
static void take_over_file(struct listener *listener)
{
    if (listener->sockets.inherits_file)
        socket_file_adopt(&listener->sockets.file, listener->sockets.bound.host);
    if (listener->predecessor) {
        listener->sockets.file = listener->predecessor->sockets.file;
        listener->predecessor->sockets.file = (struct socket_file){0};
        listener->predecessor = NULL;
    }
}

static int load(struct component *component)
{
    struct listener *listener = listener_of(component);
    if (!listener->is_admin)
        give_metrics(listener, listener->binding);
    if (listener->quic)
        TRY(quic_listener_follow(listener, listener->binding));
    TRY(scope_spawn(&component->work->scope, "accepting", accept_everywhere, listener,
                    &listener->accepting));
    take_over_file(listener);
    announce(listener);
    return 0;
}

static void follow(struct component *component, struct component *successor)
{
    struct listener *listener = listener_of(component);
    (void)successor;
    struct listener_binding *binding = listener->next_binding;
    const struct listener_config *config = binding->config;
    if (config->mode && listener->sockets.file.inode &&
        chmod(config->address.host, config->mode) < 0)
        log_error("cannot set the mode of %s: %s", config->address.host, error_text(last_error()));
    component_rename(component, config->name);
    give_metrics(listener, binding);
    int result = listener->quic ? quic_listener_follow(listener, binding) : 0;
    if (result < 0)
        log_error("%s cannot serve HTTP/3: %s", component->name, error_text(result));
    atomic_store(&listener->binding, binding);
}

static void stop_accepting(struct listener *listener)
{
    if (listener->accepting)
        scope_cancel(listener->accepting, CANCEL_SHUTDOWN);
    while (listener->accepting)
        IGNORE(condition_wait(&listener->stopped_accepting, "acceptors", NEVER));
    if (listener->shared->handed_over)
        listener->sockets.file = (struct socket_file){0};
    listening_close(&listener->sockets);
}

/* Nobody needs an idle connection to the admin port kept. */
static void drain(struct component *component)
{
    struct listener *listener = listener_of(component);
    struct supervisor *connections = component->work;
    uint64_t began_ns = fiber_now();
    stop_accepting(listener);
    atomic_store(&listener->idle_until_ns,
                 fiber_after(listener->is_admin ? 0 : LISTENER_IDLE_GRACE_NS));
    if (listener->quic)
        quic_listener_drain(listener);
    supervisor_resume(connections);
    while (connections->strands > 0 &&
           fiber_now() < clock_after(began_ns, listener->shared->drain_ns)) {
        IGNORE(fiber_sleep_until(fiber_after(DRAIN_CHECK_NS)));
        if (listener->quic)
            quic_listener_leave_if_idle(listener);
    }

    size_t left = connections->strands;
    if (left > 0 && !listener->is_admin)
        log_warning("%s: cutting %zu connection%s short", component->name, left,
                    left == 1 ? "" : "s");
    scope_cancel(&connections->scope, CANCEL_SHUTDOWN);
}

static void release(struct component *component)
{
    struct listener *listener = listener_of(component);
    listening_close(&listener->sockets);
    if (listener->quic)
        quic_listener_close(listener);
    connection_limit_destroy(listener->own_limit);
    for (struct listener_metrics *metrics; (metrics = listener->metrics);) {
        listener->metrics = metrics->earlier;
        close_metrics(metrics);
    }
}

static const struct component_kind kind = {"listener", load, drain, follow, release};

bool component_is_listener(const struct component *component)
{
    return component->kind == &kind;
}

struct listener *listener_create(struct listener_binding *binding, struct listener_shared *shared)
{
    struct listener *listener = component_create(&kind, sizeof *listener, binding->config->name);
    listener->binding = binding;
    listener->is_admin = binding->is_admin;
    listener->idle_until_ns = NEVER;
    listener->shared = shared;
    listener->own_limit = connection_limit_create(binding->config->max_connections);
    listener->shared_limit = binding->is_admin ? NULL : shared->limit;
    return listener;
}

int listener_prepare(struct listener *listener, const struct listener_binding *next,
                     struct problem *problem)
{
    return next->config->http3 && !listener->quic ? quic_listener_open(listener, NULL, problem) : 0;
}

static int open_sockets(struct listener *listener, struct problem *problem)
{
    const struct listener_config *config = listener_settings(listener);
    for (unsigned tries = 1;; tries++) {
        TRY(listening_open(&listener->sockets, &config->address, config->mode, problem));
        int result = listener_prepare(listener, listener_binding(listener), problem);
        if (result != -EADDRINUSE || config->address.port != 0 || tries == PORT_TRIES)
            return result;
        listening_close(&listener->sockets);
    }
}

int listener_bind(struct listener *listener, struct listener *predecessor, struct problem *problem)
{
    if (!predecessor || predecessor->sockets.count == 0)
        return open_sockets(listener, problem);
    listener->predecessor = predecessor;
    TRY(listening_share(&listener->sockets, &predecessor->sockets, problem));
    return listener_settings(listener)->http3 ? quic_listener_open(listener, predecessor, problem)
                                              : 0;
}

void listener_dispatch(struct exchange *exchange, const struct listener_binding *binding, int read)
{
    site_count_request(binding->site, 1);
    if (LIKELY(read == 0)) {
        dispatch_request(exchange, binding->site);
    } else {
        struct quantity limit = duration_format(binding->config->timeouts.head_ns);
        dispatch_refusal(exchange, binding->site, read,
                         read == -ETIME ? exchange_name_limit(exchange, "timeouts.head", limit)
                                        : exchange->channel->cause);
    }
    site_count_request(binding->site, -1);
}
