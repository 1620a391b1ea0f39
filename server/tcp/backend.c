#include "server/tcp/backend.h"

#include "net/proxy_protocol.h"
#include "server/overload/concurrency_limit.h"
#include "server/request/failure_map.h"
#include "server/upstream/idle_reaper.h"
#include "server/upstream/upstream.h"
#include "server/variable/hash_key.h"
#include "server/variable/tenant.h"

/* One client's search for a server. */
struct dial {
    struct tcp_backend *backend;
    struct exchange *exchange;
    struct upstream *upstream;
    uint64_t connect_ns;
    struct balance_context balancing;
    struct slice proxy_header;
};

static int await_place(struct dial *dial, struct permit *permit)
{
    struct exchange *exchange = dial->exchange;
    struct applicant applicant = {.priority = PRIORITY_NORMAL};
    if (tenant_read(&dial->upstream->config->queue.fair, exchange, &applicant.tenant) < 0)
        return exchange_fail(exchange, FAILURE_INTERNAL, error_text(-ENOMEM));
    uint64_t began_ns = fiber_now();
    int result = concurrency_limit_acquire(dial->upstream->concurrency, applicant, permit);
    exchange->outcome.timing.queue_ns = clock_between(began_ns, fiber_now());
    if (result == -EBUSY)
        return exchange_fail(exchange, FAILURE_QUEUE_FULL, NULL);
    if (result == -ETIME) {
        struct quantity limit = duration_format(dial->upstream->config->queue.timeout_ns);
        return exchange_fail(exchange, FAILURE_OVERLOADED,
                             exchange_name_limit(exchange, "queue.timeout", limit));
    }
    return result;
}

static int connect_to(struct dial *dial, const struct upstream_server *server, uint64_t until_ns,
                      struct http_connect_report *report)
{
    struct http_connection *connection = &dial->backend->connection;
    struct http_connect_options options = {.until_ns = until_ns,
                                           .version = HTTP_1_1,
                                           .proxy_header = dial->proxy_header,
                                           .skips_alpn = true};
    int result = http_connect(connection, &server->endpoint, &options, report);
    if (LIKELY(result != -EMFILE && result != -ENFILE))
        return result;
    idle_reaper_reclaim(RECLAIM_FOR_CONNECT);
    return http_connect(connection, &server->endpoint, &options, report);
}

static void adopt(struct dial *dial, const struct upstream_server *server,
                  const struct http_connect_report *report)
{
    struct tcp_backend *backend = dial->backend;
    backend->handle = server_handle_share(server->handle);
    backend->handle->tunnels++;
    if (!address_is_path(server->endpoint.addresses.items)) {
        io_allow_multishot(&backend->connection.socket.recv);
        stream_keep_alive(backend->connection.stream);
    }
    metric_observe(dial->upstream->stages[STAGE_CONNECT], report->connect_ns);
    if (report->handshake_ns)
        metric_observe(dial->upstream->stages[STAGE_TLS_HANDSHAKE], report->handshake_ns);
}

/* Returns a negative code, or 1 if it was the server's fault. */
static int note_failure(struct dial *dial, int error, const char *cause)
{
    struct exchange *exchange = dial->exchange;
    struct exchange_outcome *outcome = &exchange->outcome;
    if (error == -ECANCELED)
        return error;
    enum failure failure = failure_of_connecting(error);
    if (failure == FAILURE_INTERNAL)
        return exchange_fail(exchange, failure, error_text(error));
    if (failure == FAILURE_CONNECTION_TIMEOUT && !cause)
        cause =
            exchange_name_limit(exchange, "timeouts.connect", duration_format(dial->connect_ns));
    if (!outcome->failed_attempts.items)
        outcome->failed_attempts.items =
            arena_array(exchange->arena, AVOIDED_LIMIT, sizeof(struct failed_attempt));
    if (!outcome->failed_attempts.items)
        return exchange_fail(exchange, FAILURE_INTERNAL, error_text(-ENOMEM));
    outcome->failed_attempts.items[outcome->failed_attempts.count++] =
        (struct failed_attempt){outcome->server_name, failure, .cause = cause};
    return 1;
}

/* Ends the lease. Returns 0, or as note_failure does. */
static int try_server(struct dial *dial, struct upstream_server *server, uint64_t until_ns)
{
    struct exchange_outcome *outcome = &dial->exchange->outcome;
    struct http_connect_report report = {0};
    uint64_t began_ns = fiber_now();
    if (outcome->timing.attempts++ > 0)
        metric_add(dial->upstream->counters[UPSTREAM_RETRIES], 1);
    balance_context_avoid(&dial->balancing, server);
    outcome->server_name = arena_string(dial->exchange->arena, slice_of(server->name.text));
    int result = outcome->server_name ? connect_to(dial, server, until_ns, &report) : -ENOMEM;
    outcome->timing.tls_ns += report.handshake_ns;
    outcome->timing.connect_ns +=
        clock_between(report.handshake_ns, clock_between(began_ns, fiber_now()));
    if (result == 0)
        adopt(dial, server, &report);
    else
        result = note_failure(dial, result, report.cause);

    metric_count(server->attempts, result == 0  ? ATTEMPT_RESULT_SUCCESS
                                   : result > 0 ? ATTEMPT_RESULT_FAILURE
                                                : ATTEMPT_RESULT_CANCELLED);
    upstream_release(dial->upstream, server,
                     result == 0  ? SERVER_OK
                     : result > 0 ? SERVER_GATEWAY_ERROR
                                  : SERVER_IGNORED);
    return result;
}

/* `error` is why no further server could be picked. */
static int give_up(struct exchange *exchange, int error)
{
    size_t count = exchange->outcome.failed_attempts.count;
    if (error == -ECANCELED)
        return error;
    if (count == 0)
        return exchange_fail(exchange, error == -EHOSTDOWN ? FAILURE_UNAVAILABLE : FAILURE_DNS,
                             NULL);
    const struct failed_attempt *last = &exchange->outcome.failed_attempts.items[count - 1];
    return exchange_fail(exchange, last->failure, last->cause);
}

/* Nothing of the client's has been sent, so another server can always be tried. */
static int try_servers(struct dial *dial)
{
    while (dial->exchange->outcome.timing.attempts < AVOIDED_LIMIT) {
        uint64_t until_ns = fiber_after(dial->connect_ns);
        struct upstream_server *server;
        int result = upstream_pick(dial->upstream, &dial->balancing, until_ns, &server);
        if (result < 0)
            return give_up(dial->exchange, result);
        if (balance_context_avoids(&dial->balancing, server)) {
            upstream_release(dial->upstream, server, SERVER_IGNORED);
            break;
        }
        if ((result = try_server(dial, server, until_ns)) <= 0)
            return result;
    }
    return give_up(dial->exchange, -EHOSTDOWN);
}

static void warn_of_failed_attempts(const struct exchange *exchange, struct tcp_route *route,
                                    bool has_connected)
{
    const struct exchange_outcome *outcome = &exchange->outcome;
    if (!log_limit_allows(has_connected ? &route->recoveries : &route->failures))
        return;
    TEXT(line);
    for (size_t i = 0; i < outcome->failed_attempts.count; i++) {
        const struct failed_attempt *attempt = &outcome->failed_attempts.items[i];
        text_format(&line, "%sserver %s: %s%s%s", i > 0 ? "; then " : "", attempt->server_name,
                    failure_info(attempt->failure)->meaning, attempt->cause ? ": " : "",
                    attempt->cause ?: "");
    }
    if (has_connected)
        text_format(&line, "; then server %s took the connection", outcome->server_name);
    log_warning("listener %s, %.*s", exchange->client->listener_name,
                SLICE_FORMAT(text_slice(&line)));
}

int tcp_backend_open(struct tcp_backend *backend, struct exchange *exchange,
                     struct tcp_route *route, uint64_t connect_ns)
{
    const struct upstream_config *config = route->upstream->config;
    struct dial dial = {backend, exchange, route->upstream, .connect_ns = connect_ns};
    struct slice hash_key;
    if (hash_key_read(&config->hash, exchange, &hash_key) < 0)
        return exchange_fail(exchange, FAILURE_INTERNAL, error_text(-ENOMEM));
    balance_context_init(&dial.balancing, hash_key);
    char storage[PROXY_HEADER_SIZE];
    if (config->proxy_protocol != PROXY_PROTOCOL_OFF)
        dial.proxy_header = proxy_header_format(
            config->proxy_protocol,
            exchange->forwarding.is_unknown ? (struct ip_port){0} : exchange->forwarding.client,
            client_destination(exchange->client), storage);

    struct permit permit;
    TRY(await_place(&dial, &permit));
    int result = try_servers(&dial);
    permit_report(&permit, OUTCOME_IGNORED);
    backend->place = result == 0 ? permit_keep_place(&permit) : (struct kept_place){0};
    permit_release(&permit);
    if (UNLIKELY(exchange->outcome.failed_attempts.count > 0))
        warn_of_failed_attempts(exchange, route, result == 0);
    return result;
}

void tcp_backend_close(struct tcp_backend *backend, enum stream_ending ending)
{
    stream_close(backend->connection.stream, ending);
    backend->handle->tunnels--;
    server_handle_release(backend->handle);
    kept_place_leave(&backend->place);
}
