#include "tests/fuzz/wire.h"

#include "tests/fuzz/target.h"

static struct wire *wire_of(struct stream *stream)
{
    return CONTAINER_OF(stream, struct wire, socket.stream);
}

static void end_turn(struct deferred *turn)
{
    condition_broadcast(&CONTAINER_OF(turn, struct wire, turn)->socket.send.waiters);
}

/* The input moves every time, so that the sanitizer sees a pointer that was kept. */
static void receive(struct stream *stream, struct slice bytes)
{
    struct buffer *moved = NULL;
    REQUIRE(buffer_append(&moved, stream_input(stream)) == 0 && buffer_append(&moved, bytes) == 0);
    buffer_give(&stream->input);
    stream->input = moved;
}

static ssize_t fill(struct stream *stream, uint64_t until_ns)
{
    struct wire *wire = wire_of(stream);
    wire->has_hesitated = wire->hesitates && !wire->has_hesitated;
    if (wire->has_hesitated || until_ns == 0)
        return -ETIME;
    /* One round for the fibers that the input has woken, and one for those that their output has.
     */
    for (int round = 0; wire->takes_turns && round < 2; round++) {
        strand_defer(strand_current(), &wire->turn);
        TRY(condition_wait(&wire->socket.send.waiters, "turn", NEVER));
    }
    struct slice bytes = slice_first(wire->unread, wire->step ?: SIZE_MAX);
    if (bytes.size == 0)
        return wire->error_at_end;
    wire->unread = slice_after(wire->unread, bytes.size);
    receive(stream, bytes);
    return (ssize_t)bytes.size;
}

static bool holds_input(const struct stream *stream)
{
    (void)stream;
    return true;
}

static int write_through(struct stream *stream, struct slice bytes)
{
    text_add(&wire_of(stream)->sent, bytes);
    return 0;
}

/* A writer with a large backlog pushes it, and then waits to hear that it has gone. */
static void push(struct stream *stream)
{
    write_through(stream, buffer_slice(stream->output));
    buffer_give(&stream->output);
    strand_defer(strand_current(), &wire_of(stream)->turn);
}

static void close_wire(struct stream *stream)
{
    link_remove(&wire_of(stream)->turn.link);
    text_release(&wire_of(stream)->sent);
}

void wire_open(struct wire *wire)
{
    static const struct stream_type type = {.fill = fill,
                                            .holds_input = holds_input,
                                            .push = push,
                                            .write_through = write_through,
                                            .close = close_wire};
    wire->socket = (struct socket){.fd = -1, .write_timeout_ns = NEVER};
    wire->turn.run = end_turn;
    stream_init(wire_stream(wire), &type, &wire->socket);
}

void wire_close(struct wire *wire)
{
    stream_close(wire_stream(wire), STREAM_DROP);
}

struct slice wire_output(struct wire *wire)
{
    push(wire_stream(wire));
    return text_slice(&wire->sent);
}
