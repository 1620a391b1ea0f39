#include "load/websocket/handshake.h"

#include "http/trace_context.h"
#include "load/http/trace.h"
#include "load/http/transport.h"

#define PROTOCOL SLICE("Sec-WebSocket-Protocol")
#define VERSION SLICE("Sec-WebSocket-Version")

enum { ARENA_SIZE = 2 << 10, SWITCHING_PROTOCOLS = 101 };

struct handshake {
    const struct load_attempt *attempt;
    const struct websocket_script *script;
    struct sample *sample;
    struct websocket *socket;
    struct arena *arena;
    struct http_request request;
    char key[WEBSOCKET_KEY_SIZE], traceparent[TRACEPARENT_SIZE];
    uint64_t began_ns;
};

static int replace(struct http_fields *fields, struct arena *arena, struct slice name,
                   struct slice value)
{
    http_fields_remove_named(fields, name);
    return http_fields_add(fields, arena, name, value);
}

int handshake_complete(struct http_head *head, const struct websocket_script *script,
                       struct arena *arena)
{
    head->upgrades = true;
    head->closes = false;
    head->protocols = SLICE("websocket");
    TRY(http_fields_copy(&head->fields, &head->fields, arena));
    if (script->protocols.size)
        TRY(replace(&head->fields, arena, PROTOCOL, script->protocols));
    return replace(&head->fields, arena, VERSION, SLICE("13"));
}

static int make_request(struct handshake *handshake)
{
    const struct load_attempt *attempt = handshake->attempt;
    struct http_fields *fields = &handshake->request.head.fields;
    handshake->request = ((const struct websocket_request *)attempt->request)->handshake;
    TRY(handshake_complete(&handshake->request.head, handshake->script, handshake->arena));
    if (attempt->trace)
        TRY(replace(fields, handshake->arena, TRACEPARENT,
                    traceparent_format(attempt->trace, handshake->traceparent)));
    return replace(fields, handshake->arena, WEBSOCKET_KEY, websocket_make_key(handshake->key));
}

/* RFC 6455 4.1. Returns what is wrong with the answer, or NULL. */
static const char *find_fault(const struct handshake *handshake, const struct http_head *head)
{
    if (head->status != SWITCHING_PROTOCOLS)
        return head->status >= 300 ? "it answered with a redirect, which connect does not follow"
                                   : "it answered as to a plain request, and not with 101";
    char storage[WEBSOCKET_ACCEPT_STORAGE];
    struct slice accept = websocket_accept_value(storage, handshake->key);
    if (!accept.data || !slice_equals(http_fields_find(&head->fields, WEBSOCKET_ACCEPT), accept))
        return "its Sec-WebSocket-Accept does not fit the key";
    if (http_fields_find(&head->fields, SLICE("Sec-WebSocket-Extensions")).size)
        return "it chose an extension, and weft speaks none";
    struct slice chosen = http_fields_find(&head->fields, PROTOCOL);
    struct slice offered = http_fields_find(&handshake->request.head.fields, PROTOCOL);
    if (chosen.size && !(offered.size && http_list_has(offered, chosen)))
        return "it chose a subprotocol that was not offered";
    if (!chosen.size && handshake->script->protocols.size)
        return "it chose none of the subprotocols";
    return NULL;
}

/* A refusal passes only if `verify` asks for its status. */
static void judge(const struct handshake *handshake, const struct http_head *head)
{
    static const struct script only_cookies;
    const struct script *script =
        handshake->script->filter ? &only_cookies : &handshake->script->script;
    struct user_state *user = handshake->attempt->user;
    struct http_response response = {&handshake->request, head,
                                     .trailers = &(struct http_fields){0}};
    const struct tracer *tracer = tracer_of(user->workload->observer);
    if (tracer)
        http_trace_response(tracer, user, &response, 0);

    bool is_for_verify = head->status >= LEAST_FAILING_STATUS ||
                         (head->status != SWITCHING_PROTOCOLS && script->statuses.count);
    const char *fault = is_for_verify ? NULL : find_fault(handshake, head);
    user->status = handshake->sample->status = head->status;
    handshake->sample->is_complete = true;
    sample_set_inspection(handshake->sample,
                          fault ? (struct inspection){ERROR_KIND_UPGRADE, .detail = fault}
                                : script_inspect(script, user, &response));
}

static int exchange_heads(struct handshake *handshake, struct http_channel *channel)
{
    TRY(http_write_head(channel, &handshake->request.head));
    handshake->sample->bytes_sent += channel->bytes_written;
    struct http_head head;
    do
        TRY(http_read_head(channel, &head, NEVER));
    while (http_status_is_interim(head.status));
    handshake->sample->first_byte_ns = MAX(clock_between(handshake->began_ns, fiber_now()), 1);
    judge(handshake, &head);
    return 0;
}

/* Returns whether the socket has been started, or a negative code. */
static int upgrade(struct handshake *handshake, const struct http_endpoint *endpoint)
{
    struct sample *sample = handshake->sample;
    struct http_connection *connection = &handshake->socket->connection;
    struct h1 h1;
    h1_init(&h1, H1_CLIENT, connection->stream, handshake->arena);
    int result = exchange_heads(handshake, &h1.channel);
    if (result < 0) {
        sample->detail = h1.channel.cause;
        return result;
    }
    if (sample->status != SWITCHING_PROTOCOLS || !sample_is_ok(sample))
        return false;
    TRY(stream_drain(connection->stream));
    if (!address_is_path(endpoint->addresses.items))
        io_allow_multishot(&connection->socket.recv);
    handshake->socket->reader.keeping = handshake->script->keeps_messages ? KEEP_NEWEST : KEEP_NONE;
    result = websocket_start(handshake->socket, handshake->attempt->sockets);
    return result == 0 ? true : result == -ESHUTDOWN ? -ECANCELED : result;
}

/* Returns as upgrade does. */
static int connect_and_upgrade(struct handshake *handshake)
{
    const struct load_attempt *attempt = handshake->attempt;
    const struct http_endpoint *endpoint = &http_target_of(attempt->connection->target)->endpoint;
    struct http_connection *connection = &handshake->socket->connection;
    struct sample *sample = handshake->sample;
    TRY(make_request(handshake));
    const struct tracer *tracer = tracer_of(attempt->user->workload->observer);
    if (tracer)
        http_trace_request(tracer, attempt->user, &handshake->request.head, SLICE(""));

    struct http_connect_options options = {MIN(attempt->timeout_at_ns, attempt->deadline_at_ns),
                                           .version = HTTP_1_1};
    struct http_connect_report report = {0};
    int result = http_connect(connection, endpoint, &options, &report);
    sample->detail = report.cause;
    TRY(result);
    sample->connections_opened++;
    sample->connect_ns = report.connect_ns;
    sample->tls_ns = report.handshake_ns;
    result = upgrade(handshake, endpoint);
    if (result <= 0)
        stream_close(connection->stream, STREAM_DROP);
    return result;
}

int handshake_perform(const struct load_attempt *attempt, struct sample *sample,
                      struct websocket **opened)
{
    ARENA(arena, ARENA_SIZE);
    struct handshake handshake = {attempt, websocket_script_of(attempt->op),
                                  sample,  websocket_create(),
                                  &arena,  .began_ns = fiber_now()};
    if (!handshake.socket)
        return -ENOMEM;
    int result = connect_and_upgrade(&handshake);
    *opened = result > 0 ? handshake.socket : NULL;
    if (!*opened)
        websocket_free(handshake.socket);
    return MIN(result, 0);
}
