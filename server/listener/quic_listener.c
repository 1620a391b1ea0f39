#include "server/listener/quic_listener.h"

#include "base/memory.h"
#include "quic/port.h"
#include "sched/runtime.h"
#include "server/listener/connection_limit.h"
#include "server/listener/listener.h"
#include "server/listener/quic_connection.h"

#include <stdio.h>

#define ALT_SVC_FORMAT "h3=\":%u\"; ma=86400"

/* One socket. Only its worker touches it while it runs. */
struct receiver {
    CACHE_ALIGNED struct quic_endpoint endpoint;
    struct listener *listener;
    struct list connections;
    unsigned worker;
};

struct quic_listener {
    struct quic_port *ports[ADDRESS_LIST_LIMIT];
    unsigned port_count;
    struct receiver *receivers; /* NULL until HTTP/3 is first on */
    unsigned receiver_count;
    struct scope *receiving; /* NULL unless they run */
    char alt_svc[sizeof ALT_SVC_FORMAT + sizeof "65535"];

    /* Read by the receivers. */
    _Atomic uint64_t closing_ns; /* for connections; NEVER unless they are to drain */
    atomic_bool refuses;
    atomic_bool has_lost_sockets; /* so connections cannot go on */
};

static struct receiver *receiver_of(struct quic_endpoint *endpoint)
{
    return CONTAINER_OF(endpoint, struct receiver, endpoint);
}

static bool has_room(struct listener *listener)
{
    if (connection_limit_take(listener) < 0)
        return false;
    connection_limit_release(listener);
    return true;
}

static void admit(const struct quic_offer *offer)
{
    struct receiver *receiver = receiver_of(offer->endpoint);
    struct listener *listener = receiver->listener;
    const struct listener_binding *binding = listener_binding(listener);
    if (listener->quic->refuses || !binding->config->http3 || !has_room(listener))
        quic_refuse(offer);
    else
        quic_connection_start(binding, offer, &receiver->connections, listener->quic->closing_ns);
}

static void count_reply(struct quic_endpoint *endpoint, enum quic_reply reply)
{
    const struct listener *listener = receiver_of(endpoint)->listener;
    metric_add(listener_binding(listener)->metrics->quic_replies[reply], 1);
}

/* These belong to a name, so a listener that is renamed while HTTP/3 is off needs them too. */
static void give_metrics(struct listener_metrics *metrics)
{
    static const char *const kinds[] = {
        [QUIC_REPLY_RETRY] = "retry",
        [QUIC_REPLY_VERSION_NEGOTIATION] = "version_negotiation",
        [QUIC_REPLY_RESET] = "reset",
        [QUIC_REPLY_REFUSAL] = "refusal",
    };
    _Static_assert(COUNT_OF(metrics->quic_replies) == QUIC_REPLY_COUNT, "One for each kind");
    if (metrics->quic_connections)
        return;
    metrics->quic_connections = METRIC_OPEN(METRIC_QUIC_CONNECTIONS, metrics->name);
    metrics->quic_packets_sent = METRIC_OPEN(METRIC_QUIC_PACKETS_SENT, metrics->name);
    metrics->quic_packets_lost = METRIC_OPEN(METRIC_QUIC_PACKETS_LOST, metrics->name);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        metrics->quic_replies[i] =
            METRIC_OPEN(METRIC_QUIC_STATELESS_REPLIES, metrics->name, kinds[i]);
}

static int receive(void *argument)
{
    struct receiver *receiver = argument;
    int result = quic_endpoint_run(&receiver->endpoint);
    if (result != -ECANCELED)
        log_error("listener %s cannot receive HTTP/3: %s",
                  listener_settings(receiver->listener)->name, error_text(result));
    if (receiver->listener->quic->has_lost_sockets)
        quic_connections_abort(&receiver->connections);
    return 0;
}

/* Receivers have a supervisor of their own, as the listener counts its strands as connections. */
static int supervise_receivers(struct quic_listener *quic)
{
    SUPERVISOR(receivers);
    for (struct receiver *each = quic->receivers; each < quic->receivers + quic->receiver_count;
         each++)
        TRY(supervisor_spawn(&receivers, "datagrams", receive, each, each->worker,
                             PLACEMENT_PINNED));
    return scope_join(&receivers.scope);
}

static int receive_everywhere(void *argument)
{
    struct listener *listener = argument;
    int result = supervise_receivers(listener->quic);
    if (result < 0 && scope_check() == 0)
        log_error("%s cannot receive HTTP/3: %s", listener->component.name, error_text(result));
    listener->quic->receiving = NULL;
    return 0;
}

/* Inherited sockets may be more or fewer than the workers. */
static void create_receivers(struct listener *listener, const struct tls_context *tls)
{
    static const struct quic_endpoint_owner owner = {admit, count_reply};
    struct quic_listener *quic = listener->quic;
    for (unsigned i = 0; i < quic->port_count; i++)
        quic->receiver_count += quic->ports[i]->own;
    struct receiver *next = quic->receivers =
        must(memory_exclusive(quic->receiver_count * sizeof *next));
    for (unsigned i = 0; i < quic->port_count; i++) {
        const struct quic_port *port = quic->ports[i];
        for (unsigned index = port->first; index < port->first + port->own; index++, next++) {
            *next = (struct receiver){.listener = listener, .worker = index % runtime_workers()};
            quic_endpoint_init(&next->endpoint, &owner, port->fds[index], index, tls);
        }
    }
}

static int drain_receiver(void *argument)
{
    struct receiver *receiver = argument;
    quic_connections_drain(&receiver->connections, receiver->listener->quic->closing_ns);
    return 0;
}

/* Without the memory for this, connections last until they are idle or cancelled. */
static void drain_connections(struct listener *listener, uint64_t closing_ns)
{
    struct quic_listener *quic = listener->quic;
    quic->closing_ns = closing_ns;
    for (unsigned i = 0; i < quic->receiver_count; i++)
        IGNORE(supervisor_spawn(listener->component.work, "goaway", drain_receiver,
                                &quic->receivers[i], quic->receivers[i].worker, PLACEMENT_PINNED));
}

int quic_listener_follow(struct listener *listener, struct listener_binding *binding)
{
    struct quic_listener *quic = listener->quic;
    give_metrics(binding->metrics);
    quic->refuses = !binding->config->http3;
    if (!binding->config->http3) {
        drain_connections(listener, fiber_after(LISTENER_IDLE_GRACE_NS));
        return 0;
    }
    quic->closing_ns = NEVER;
    if (!quic->receivers)
        create_receivers(listener, binding->tls);
    if (!quic->receiving)
        TRY(scope_spawn(&listener->component.work->scope, "receiving", receive_everywhere, listener,
                        &quic->receiving));
    binding->alt_svc = slice_of(quic->alt_svc);
    return 0;
}

/* Returns whether its sockets remain this listener's alone. */
static bool leave_ports(const struct listener *listener)
{
    const struct quic_listener *quic = listener->quic;
    bool keeps_sockets = true;
    for (unsigned i = 0; i < quic->port_count; i++)
        keeps_sockets &= listener->shared->handed_over ? quic_port_hand_over(quic->ports[i])
                                                       : quic->ports[i]->references == 1;
    return keeps_sockets;
}

/* After a hand-over, the few first packets that were already queued are served, not refused. */
void quic_listener_drain(struct listener *listener)
{
    struct quic_listener *quic = listener->quic;
    quic->has_lost_sockets = !leave_ports(listener);
    if (!listener->shared->handed_over)
        quic->refuses = true;
    drain_connections(listener, listener->idle_until_ns);
    if (quic->has_lost_sockets && quic->receiving)
        scope_cancel(quic->receiving, CANCEL_SHUTDOWN);
}

static void release_ports(struct quic_listener *quic)
{
    while (quic->port_count > 0)
        quic_port_release(quic->ports[--quic->port_count]);
}

void quic_listener_leave_if_idle(struct listener *listener)
{
    struct quic_listener *quic = listener->quic;
    if (listener->quic_connection_count > 0)
        return;
    quic->has_lost_sockets = true;
    if (quic->receiving)
        scope_cancel(quic->receiving, CANCEL_SHUTDOWN);
    else
        release_ports(quic);
}

void quic_listener_visit_sockets(const struct listener *listener,
                                 void (*visit)(void *context, int fd), void *context)
{
    const struct quic_listener *quic = listener->quic;
    for (unsigned i = 0; i < quic->port_count; i++)
        for (unsigned index = 0; index < quic->ports[i]->count; index++)
            visit(context, quic->ports[i]->fds[index]);
}

int quic_listener_open(struct listener *listener, const struct listener *predecessor,
                       struct problem *problem)
{
    const struct quic_listener *earlier = predecessor ? predecessor->quic : NULL;
    struct quic_listener *quic = listener->quic = must(calloc(1, sizeof *quic));
    snprintf(quic->alt_svc, sizeof quic->alt_svc, ALT_SVC_FORMAT, listener->sockets.bound.port);
    for (unsigned i = 0; i < listener->sockets.count; quic->port_count = ++i) {
        int result = 0;
        if (earlier)
            quic->ports[i] = quic_port_share(earlier->ports[i]);
        else
            result = quic_port_open(&quic->ports[i], listener->sockets.fds[i],
                                    runtime_workers_for(listener->shared->workers), problem);
        if (result < 0) {
            quic_listener_close(listener);
            return result;
        }
    }
    return 0;
}

void quic_listener_close(struct listener *listener)
{
    struct quic_listener *quic = listener->quic;
    for (unsigned i = 0; i < quic->receiver_count; i++)
        quic_endpoint_release(&quic->receivers[i].endpoint);
    release_ports(quic);
    free(quic->receivers);
    free(quic);
    listener->quic = NULL;
}
