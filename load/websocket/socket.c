#include "load/websocket/socket.h"

#include "base/thread.h"
#include "sched/supervisor.h"

#include <stdlib.h>

/* How long a server has to end the connection after a Close frame. If the client went first, its
 * ports would be the ones that stay in TIME_WAIT. */
#define CLOSING_NS SECOND

/* For a server that sends pings and reads nothing. */
enum { MOST_WAITING_PONGS = 1000 };

static struct stream *stream_of(const struct websocket *socket)
{
    return socket->connection.stream;
}

/* From any strand of the worker. The bytes leave in the socket's own next turn. */
static ssize_t queue_frame(struct websocket *socket, enum websocket_opcode opcode,
                           struct slice payload)
{
    struct stream *stream = stream_of(socket);
    char *room = stream_reserve(stream, WEBSOCKET_HEADER_LIMIT + payload.size);
    if (!room)
        return -ENOMEM;
    size_t size = websocket_put_frame(room, WEBSOCKET_CLIENT, opcode, payload);
    strand_defer(&socket->strand, &stream->push);
    stream_commit(stream, size);
    return (ssize_t)size;
}

static void queue_close(struct websocket *socket, unsigned code)
{
    if (socket->has_sent_close)
        return;
    socket->has_sent_close = true;
    char payload[] = {(char)(code >> 8), (char)code};
    queue_frame(socket, WEBSOCKET_CLOSE,
                (struct slice){payload, code == WEBSOCKET_NO_CODE ? 0 : sizeof payload});
}

static void answer_ping(struct message_reader *reader, struct slice payload)
{
    struct websocket *socket = CONTAINER_OF(reader, struct websocket, reader);
    if (stream_backlog(stream_of(socket)) <= STREAM_BACKLOG_LIMIT)
        socket->waiting_pongs = 0;
    if (socket->has_sent_close || socket->waiting_pongs == MOST_WAITING_PONGS)
        return;
    socket->waiting_pongs++;
    queue_frame(socket, WEBSOCKET_PONG, payload);
}

static void disconnect_by(struct websocket *socket, uint64_t time_ns)
{
    socket->disconnect_at_ns = MIN(socket->disconnect_at_ns, time_ns);
}

static int fail(struct websocket *socket, int error)
{
    if (!websocket_has_ended(socket))
        socket->error = error;
    disconnect_by(socket, 0);
    condition_broadcast(&socket->changed);
    return error;
}

static int take_input(struct websocket *socket)
{
    struct slice input = stream_input(stream_of(socket));
    int result = message_reader_feed(&socket->reader, input);
    stream_consume(stream_of(socket), input.size);
    if (result < 0) {
        queue_close(socket, result == -EPROTO ? WEBSOCKET_PROTOCOL_ERROR : WEBSOCKET_TOO_BIG);
        return fail(socket, result);
    }
    if (socket->reader.close_code) {
        queue_close(socket, socket->reader.close_code);
        disconnect_by(socket, fiber_after(CLOSING_NS));
    }
    condition_broadcast(&socket->changed);
    return 0;
}

static int receive(struct websocket *socket, uint64_t until_ns)
{
    if (stream_input(stream_of(socket)).size > 0)
        return take_input(socket);
    ssize_t size = stream_fill(stream_of(socket), until_ns);
    if (size > 0)
        return take_input(socket);
    if (size == -ETIME || size == -ETIMEDOUT || size == -ECANCELED)
        return (int)size;
    return fail(socket, size == 0 ? -ERROR_CLOSED : (int)size);
}

static int keep_receiving(void *socket)
{
    for (;;) {
        TRY(receive(socket, NEVER));
        TRY(fiber_safepoint());
    }
}

/* A server may take no more until its own output has been read. If the send fails, the input tells
 * why. */
static void drain_while_receiving(struct websocket *socket)
{
    SCOPE(draining, SCOPE_FAIL_FAST, socket->disconnect_at_ns);
    socket->draining = &draining;
    if (scope_spawn(&draining, "receiver", keep_receiving, socket, NULL) < 0)
        fail(socket, -ENOMEM);
    else
        IGNORE(stream_drain(stream_of(socket)));
    socket->draining = NULL;
}

static void disconnect(struct websocket *socket)
{
    if (!websocket_has_ended(socket))
        queue_close(socket, WEBSOCKET_GOING_AWAY);
    fail(socket, -ERROR_CLOSED);
    socket->is_connected = false;
    SHIELD(closing);
    SCOPE(limited, SCOPE_SUPERVISE, fiber_after(CLOSING_NS));
    stream_close(stream_of(socket), STREAM_FINISH);
}

static int run(struct strand *strand, int resumed)
{
    struct websocket *socket = CONTAINER_OF(strand, struct websocket, strand);
    while (resumed != -ETIME && fiber_safepoint() == 0) {
        if (socket->wants_drain) {
            drain_while_receiving(socket);
            socket->wants_drain = false;
            condition_broadcast(&socket->changed);
        }
        IGNORE(receive(socket, 0));
        if (fiber_now() >= socket->disconnect_at_ns)
            break;
        if (!socket->wants_drain && stream_hibernate(stream_of(socket), socket->disconnect_at_ns))
            return 0;
    }
    disconnect(socket);
    return 0;
}

void websocket_free(struct websocket *socket)
{
    message_reader_release(&socket->reader);
    free(socket);
}

static void release_strand(struct strand *strand)
{
    struct websocket *socket = CONTAINER_OF(strand, struct websocket, strand);
    socket->has_strand = false;
    if (!socket->has_user)
        websocket_free(socket);
}

static void release_user(struct kept_socket *kept)
{
    struct websocket *socket = CONTAINER_OF(kept, struct websocket, kept);
    socket->has_user = false;
    if (!socket->has_strand) {
        websocket_free(socket);
        return;
    }
    socket->reader.keeping = KEEP_NONE;
    if (!websocket_has_ended(socket))
        queue_close(socket, WEBSOCKET_NORMAL_CLOSURE);
    disconnect_by(socket, fiber_after(CLOSING_NS));
    if (socket->draining)
        scope_cancel(socket->draining, CANCEL_REQUESTED);
    strand_resume(&socket->strand);
}

struct websocket *websocket_create(void)
{
    struct websocket *socket = malloc(sizeof *socket);
    if (!socket)
        return NULL;
    *socket = (struct websocket){.kept.release = release_user, .disconnect_at_ns = NEVER};
    message_reader_init(&socket->reader);
    socket->reader.on_ping = answer_ping;
    return socket;
}

int websocket_start(struct websocket *socket, struct supervisor *supervisor)
{
    static const struct strand_kind kind = {"websocket", run, release_strand};
    socket->has_user = socket->has_strand = socket->is_connected = true;
    strand_pin(&socket->strand);
    return supervisor_start(supervisor, &socket->strand, &kind, thread_index());
}

/* A failed send empties the backlog too, and the socket is then about to end. */
static int await_backlog(struct websocket *socket, size_t limit)
{
    for (;;) {
        bool has_failed = socket->connection.socket.send_error;
        if (socket->is_connected && !has_failed && stream_backlog(stream_of(socket)) <= limit)
            return 0;
        if (websocket_has_ended(socket))
            return -ERROR_CLOSED;
        socket->wants_drain |= !has_failed;
        strand_resume(&socket->strand);
        TRY(condition_wait(&socket->changed, "a WebSocket's send", NEVER));
    }
}

ssize_t websocket_send(struct websocket *socket, enum websocket_opcode kind, struct slice payload)
{
    if (!websocket_is_open(socket))
        return -ERROR_CLOSED;
    TRY(await_backlog(socket, STREAM_BACKLOG_LIMIT));
    return websocket_is_open(socket) ? queue_frame(socket, kind, payload) : -ERROR_CLOSED;
}

int websocket_drain(struct websocket *socket)
{
    return await_backlog(socket, 0);
}

int websocket_receive(struct websocket *socket, struct message **message)
{
    while (!(*message = message_reader_take(&socket->reader))) {
        if (websocket_has_ended(socket))
            return -ERROR_CLOSED;
        socket->reader.keeping = KEEP_ALL;
        int result = condition_wait(&socket->changed, "a WebSocket's message", NEVER);
        socket->reader.keeping = KEEP_NEWEST;
        TRY(result);
    }
    return 0;
}

int websocket_close(struct websocket *socket, unsigned code)
{
    if (!websocket_has_ended(socket))
        queue_close(socket, code);
    while (!websocket_has_ended(socket))
        TRY(condition_wait(&socket->changed, "a WebSocket's close", NEVER));
    return 0;
}
