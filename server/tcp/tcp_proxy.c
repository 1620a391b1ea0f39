#include "server/tcp/tcp_proxy.h"

#include "net/hangup.h"
#include "server/request/request_scope.h"
#include "server/tcp/backend.h"
#include "server/tcp/client_hello.h"
#include "server/tcp/relay.h"
#include "server/upstream/upstream.h"
#include "tls/stream.h"

static void fail_on_client(struct exchange *exchange, int error)
{
    if (error == -ECANCELED)
        exchange_fail(exchange, FAILURE_CANCELLED, NULL);
    else
        exchange_fail(exchange, error_is_shortage(error) ? FAILURE_INTERNAL : FAILURE_CLIENT_CLOSED,
                      error_text(error));
}

/* A client that says nothing may be waiting for the default's server to speak first. */
void tcp_proxy_begin(struct exchange *exchange, struct stream *client, bool routes_by_name,
                     uint64_t until_ns)
{
    struct http_head *head = &exchange->original;
    head->method = head->target = head->authority = SLICE("");
    exchange->outcome = (struct exchange_outcome){.tcp = TCP_CONNECTING, .route_name = ""};
    exchange->began_ns = fiber_now();
    char *storage = arena_allocate(exchange->arena, HOST_SIZE);
    int result = storage ? 0 : -ENOMEM;
    if (storage && stream_is_layered(client))
        head->authority = server_name_normalise(tls_server_name(client), storage);
    else if (storage && routes_by_name)
        result = client_hello_read_name(client, until_ns, storage, &head->authority);
    if (result < 0 && result != -ETIME)
        fail_on_client(exchange, result);
    exchange->request = *head;
}

static int open_backend(struct tcp_backend *backend, struct exchange *exchange,
                        struct stream *client, struct tcp_route *route, uint64_t connect_ns)
{
    struct exchange_outcome *outcome = &exchange->outcome;
    if (route->upstream)
        outcome->upstream_name =
            arena_string(exchange->arena, slice_of(route->upstream->config->name));
    if (forwarding_take_peer(exchange) < 0 || (route->upstream && !outcome->upstream_name))
        return exchange_fail(exchange, FAILURE_INTERNAL, error_text(-ENOMEM));
    if (outcome->failure)
        return -ECONNABORTED;
    if (!route->upstream)
        return exchange_fail(exchange, FAILURE_NO_ROUTE,
                             exchange->original.authority.size > 0
                                 ? "tcp.by_name does not have that name, and there is no default"
                                 : "The client named no server, and tcp has no default");

    HANGUP_WATCH(watch, client, HANGUP_ON_RESET);
    int result = tcp_backend_open(backend, exchange, route, connect_ns);
    if (result < 0)
        exchange_fail(exchange,
                      scope_current()->reason == CANCEL_PEER_LEFT ? FAILURE_CLIENT_CLOSED
                                                                  : FAILURE_CANCELLED,
                      NULL);
    return result;
}

static void explain_failure(struct exchange *exchange, const struct tcp_relay *relay)
{
    bool is_servers = relay->failed == &relay->server;
    if (relay->error == -ETIME) {
        enum failure failure = !relay->failed ? FAILURE_READ_TIMEOUT
                               : is_servers   ? FAILURE_WRITE_TIMEOUT
                                              : FAILURE_CLIENT_STALLED;
        exchange_fail(
            exchange, failure,
            exchange_name_limit(exchange, "timeouts.idle", duration_format(relay->idle_ns)));
    } else if (is_servers && relay->error != -ECANCELED && !error_is_shortage(relay->error)) {
        exchange_fail(exchange,
                      relay->error == -ERROR_TLS ? FAILURE_TLS_PROTOCOL
                                                 : FAILURE_CONNECTION_TERMINATED,
                      tls_failure_cause(relay->server.stream) ?: error_text(relay->error));
    } else {
        fail_on_client(exchange, relay->error);
    }
}

static enum stream_ending relay_bytes(struct exchange *exchange, struct stream *client,
                                      struct tcp_backend *backend,
                                      const struct tcp_metrics *metrics, uint64_t idle_ns)
{
    struct tcp_relay relay = {
        .client = {client, &exchange->outcome.received_size, .read_bytes = metrics->received},
        .server = {backend->connection.stream, &exchange->outcome.sent_size,
                   .read_bytes = metrics->sent},
        .idle_ns = idle_ns,
    };
    exchange->outcome.tcp = TCP_RELAYING;
    stream_keep_alive(client);
    tcp_relay_run(&relay);
    if (relay.error)
        explain_failure(exchange, &relay);
    tcp_backend_close(backend, relay.server.ending);
    return relay.client.ending;
}

enum stream_ending tcp_proxy_run(struct exchange *exchange, struct stream *client,
                                 const struct site *site)
{
    size_t listener = exchange->client->listener_index;
    struct listener_timeouts timeouts = site->tcp->config->listeners.items[listener].timeouts;
    struct tcp_route *route =
        tcp_site_find_route(site->tcp, listener, exchange->original.authority);
    struct tcp_metrics *metrics = tcp_metrics_share(route->metrics);
    metric_add(metrics->connections, 1);
    metric_add(metrics->open, 1);

    REQUEST_SCOPE(scope, exchange, NEVER);
    struct tcp_backend backend;
    site_count_request(site, 1);
    int result = open_backend(&backend, exchange, client, route, timeouts.connect_ns);
    site_count_request(site, -1);
    enum stream_ending ending =
        result < 0 ? STREAM_RESET
                   : relay_bytes(exchange, client, &backend, metrics, timeouts.idle_ns);

    if (exchange->outcome.failure)
        metric_count(metrics->errors, exchange->outcome.failure);
    metric_add(metrics->open, -1);
    tcp_metrics_release(metrics);
    return ending;
}

void tcp_proxy_log(struct exchange *exchange, const struct site *site)
{
    struct exchange_outcome *outcome = &exchange->outcome;
    outcome->duration_ns = clock_between(exchange->began_ns, clock_now());
    if (outcome->failure == FAILURE_INTERNAL)
        log_warning_limited("listener %s: %s: %s", exchange->client->listener_name,
                            failure_info(FAILURE_INTERNAL)->meaning, outcome->cause);
    const struct filter *log = site->tcp->log;
    if (log)
        log->on_finish(log, exchange);
}
