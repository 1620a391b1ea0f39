#include "server/tcp/relay.h"

#include "net/splice.h"

#include <poll.h>

/* A read of this size starts splicing. A pause or a run of small pieces ends it, since pipes are
 * few and a small piece is cheaper to copy. */
enum { SPLICE_FROM_SIZE = 16 << 10, SMALL_PIECE_SIZE = 4 << 10, SMALL_PIECES_LIMIT = 8 };
#define SPLICE_PAUSE_NS (100 * MILLISECOND)

/* How long a peer may take nothing, once the connection is over but for its last bytes. */
#define LAST_BYTES_STALL_NS (60 * SECOND)

/* The longest pauses between looks at a socket, for what no event tells of. */
#define DELIVERY_LOOK_NS (100 * MILLISECOND)
#define HALF_CLOSED_LOOK_NS (10 * SECOND)

enum step { STEP_GO_ON, STEP_INPUT_ENDED, STEP_READ_FAILED, STEP_WRITE_FAILED };

struct direction {
    struct tcp_relay *relay;
    struct relay_side *from, *to;
    int error;      /* of the step that failed */
    bool has_ended; /* and `to` has been told */
};

static enum step fail(struct direction *direction, enum step step, ssize_t error)
{
    direction->error = (int)error;
    return step;
}

static void begin_write(struct direction *direction, size_t size)
{
    *direction->from->read_size += size;
    metric_add(direction->from->read_bytes, (int64_t)size);
    direction->relay->writers++;
}

static enum step end_write(struct direction *direction, int result)
{
    direction->relay->writers--;
    direction->relay->active_ns = fiber_now();
    return result < 0 ? fail(direction, STEP_WRITE_FAILED, result) : STEP_GO_ON;
}

/* The end of the input, and urgent data, are left for an ordinary read to find. */
static enum step splice_bulk(struct direction *direction, struct splice *splice)
{
    enum step step = STEP_GO_ON;
    for (unsigned small_pieces = 0; step == STEP_GO_ON && small_pieces < SMALL_PIECES_LIMIT;) {
        ssize_t size = splice_fill(splice, UINT64_MAX, fiber_after(SPLICE_PAUSE_NS));
        if (size == 0 || size == -ETIME || size == -ERROR_MALFORMED)
            break;
        if (size < 0)
            return fail(direction, STEP_READ_FAILED, size);
        small_pieces = size < SMALL_PIECE_SIZE ? small_pieces + 1 : 0;
        begin_write(direction, (size_t)size);
        step = end_write(direction, splice_drain(splice, SPLICE_THEN_NOTHING));
    }
    return step;
}

static enum step try_splicing(struct direction *direction)
{
    struct splice splice;
    if (!splice_open(&splice, direction->from->stream, direction->to->stream))
        return STEP_GO_ON;
    enum step step = splice_bulk(direction, &splice);
    splice_close(&splice);
    return step;
}

/* A direction that waits for a slow receiver is not idle; its write has a timeout of its own. */
static uint64_t idle_ends_ns(const struct tcp_relay *relay)
{
    return clock_after(relay->writers > 0 ? fiber_now() : relay->active_ns, relay->idle_ns);
}

static ssize_t await_input(struct direction *direction)
{
    struct stream *from = direction->from->stream;
    ssize_t size = (ssize_t)stream_input(from).size;
    if (UNLIKELY(size > 0))
        return size;
    do
        size = stream_fill(from, idle_ends_ns(direction->relay));
    while (size == -ETIME && idle_ends_ns(direction->relay) > fiber_now());
    return size;
}

static enum step pass_piece(struct direction *direction)
{
    ssize_t size = await_input(direction);
    if (UNLIKELY(size <= 0))
        return size == 0 ? STEP_INPUT_ENDED : fail(direction, STEP_READ_FAILED, size);
    struct slice piece = stream_input(direction->from->stream);
    stream_consume(direction->from->stream, piece.size);
    begin_write(direction, piece.size);
    enum step step = end_write(direction, stream_write(direction->to->stream, piece));
    return step == STEP_GO_ON && piece.size >= SPLICE_FROM_SIZE ? try_splicing(direction) : step;
}

static void note_failure(struct tcp_relay *relay, const struct relay_side *side, int error)
{
    if (relay->error)
        return;
    relay->error = error;
    relay->failed = side;
}

static bool has_left(int error)
{
    return error == -EPIPE || error == -ECONNRESET || error == -ENOTCONN;
}

/* A receiver that has closed has no use for the goodbye, and has done nothing wrong. */
static int pass_end(struct direction *direction)
{
    begin_write(direction, 0);
    int result = stream_end_output(direction->to->stream);
    if (end_write(direction, has_left(result) ? 0 : result) != STEP_GO_ON) {
        note_failure(direction->relay, direction->to, result);
        return result;
    }
    direction->has_ended = true;
    direction->to->ending = STREAM_FINISH;
    return 0;
}

/* POLLERR, POLLHUP, both or neither. */
static int state_of(const struct socket *socket)
{
    struct pollfd state = {.fd = socket->fd};
    return poll(&state, 1, 0) > 0 ? state.revents : 0;
}

/* A reset drops what the kernel has not delivered, and no event tells of an acknowledgement. */
static void deliver_before_reset(struct stream *stream)
{
    stream_set_write_timeout(stream, LAST_BYTES_STALL_NS);
    if (stream_drain(stream) < 0)
        return;
    uint64_t give_up_ns = NEVER, pause_ns = MILLISECOND;
    for (size_t before = SIZE_MAX, left; (left = socket_undelivered(stream->socket)) > 0;) {
        if (left < before)
            give_up_ns = fiber_after(LAST_BYTES_STALL_NS);
        if (state_of(stream->socket) || fiber_now() >= give_up_ns ||
            fiber_sleep_until(fiber_after(pause_ns)) < 0)
            return;
        before = left;
        pause_ns = MIN(2 * pause_ns, DELIVERY_LOOK_NS);
    }
}

static int pass_read_failure(struct direction *direction)
{
    struct tcp_relay *relay = direction->relay;
    if (direction->error == -ETIME) {
        note_failure(relay, NULL, -ETIME);
        relay->client.ending = relay->server.ending = STREAM_FINISH;
    } else {
        note_failure(relay, direction->from, direction->error);
        relay->writers++;
        deliver_before_reset(direction->to->stream);
    }
    return direction->error;
}

/* A receiver that has left may have had last words, which the other direction still delivers. The
 * sender might not read those while it is stuck in a write. */
static int pass_write_failure(struct direction *direction)
{
    note_failure(direction->relay, direction->to, direction->error);
    if (!has_left(direction->error))
        return direction->error;
    socket_discard_input(direction->from->stream->socket);
    return 0;
}

/* Nobody reads a side whose input has ended, and it may yet reset or vanish while the other side
 * is silent. */
static int watch_half_closed(struct direction *direction)
{
    struct tcp_relay *relay = direction->relay;
    for (uint64_t pause_ns = DELIVERY_LOOK_NS; relay->inputs_over < 2;
         pause_ns = MIN(2 * pause_ns, HALF_CLOSED_LOOK_NS)) {
        int result = condition_wait(&relay->input_over, "half-closed", fiber_after(pause_ns));
        if (result < 0 && result != -ETIME)
            return result;
        if (relay->inputs_over < 2 && state_of(direction->from->stream->socket) & POLLERR) {
            note_failure(relay, direction->from, -ECONNRESET);
            return -ECONNRESET;
        }
    }
    return 0;
}

/* A failure ends the other direction too. */
static int carry(void *argument)
{
    struct direction *direction = argument;
    enum step step;
    while ((step = pass_piece(direction)) == STEP_GO_ON) {
    }
    direction->relay->inputs_over++;
    condition_broadcast(&direction->relay->input_over);
    if (step == STEP_READ_FAILED)
        return pass_read_failure(direction);
    if (step == STEP_WRITE_FAILED)
        return pass_write_failure(direction);
    TRY(pass_end(direction));
    return watch_half_closed(direction);
}

static void carry_both(struct direction *up, struct direction *down)
{
    SCOPE(directions, SCOPE_FAIL_FAST, NEVER);
    int result = scope_spawn(&directions, "upload", carry, up, NULL);
    if (result < 0)
        note_failure(up->relay, up->from, result);
    else if (carry(down) == 0)
        IGNORE(scope_join(&directions));
}

static void prepare(struct relay_side *side, uint64_t write_timeout_ns)
{
    side->ending = STREAM_RESET;
    stream_set_write_timeout(side->stream, write_timeout_ns);
}

void tcp_relay_run(struct tcp_relay *relay)
{
    struct direction up = {relay, &relay->client, .to = &relay->server},
                     down = {relay, &relay->server, .to = &relay->client};
    prepare(&relay->client, relay->idle_ns);
    prepare(&relay->server, relay->idle_ns);
    relay->active_ns = fiber_now();
    carry_both(&up, &down);

    /* With no input to come, nothing can make the kernel drop what it still has to send. */
    if (up.has_ended && down.has_ended)
        relay->client.ending = relay->server.ending = STREAM_DROP;
    stream_set_write_timeout(relay->client.stream, LAST_BYTES_STALL_NS);
    stream_set_write_timeout(relay->server.stream, LAST_BYTES_STALL_NS);
}
