#include "tests/fuzz/quic_wire.h"

#include "sched/scope.h"
#include "sched/strand.h"
#include "tests/fuzz/target.h"

#include <nghttp3/nghttp3.h>

enum { STREAM_COUNT = 16, FROM_SERVER = 1, UNIDIRECTIONAL = 2, HEADERS_FRAME = 1 };

struct wire_stream {
    void *user_data;
    uint64_t window, unacknowledged, code;
    bool is_open, is_closed;
    bool has_read_all, stops_reading, has_stopped_reading;
    bool has_written_all, is_write_shut;
};

static struct quic_wire {
    enum quic_wire_side side;
    struct slice script;
    const struct quic_application *application;
    void *context;
    int failure;
    int64_t next_unidirectional;
    struct wire_stream streams[STREAM_COUNT];
    struct deferred turn;
    struct condition turn_ended;
} wire;

static void end_turn(struct deferred *turn)
{
    (void)turn;
    condition_broadcast(&wire.turn_ended);
}

struct quic_connection *quic_wire_open(enum quic_wire_side side, struct slice script)
{
    uint64_t window = 4 * take_byte(&script) ?: UINT32_MAX;
    wire = (struct quic_wire){side, script, .turn.run = end_turn,
                              .next_unidirectional = UNIDIRECTIONAL | (side == QUIC_WIRE_SERVER)};
    for (int id = 0; id < STREAM_COUNT; id++)
        wire.streams[id] = (struct wire_stream){.window = window,
                                                .code = QUIC_NO_CODE,
                                                .is_open = side == QUIC_WIRE_CLIENT && id % 4 == 0,
                                                .has_written_all = id & UNIDIRECTIONAL};
    return (struct quic_connection *)&wire;
}

#define TELL(event, ...)                                                             \
    do {                                                                             \
        if (!wire.failure && wire.application->event(wire.context, __VA_ARGS__) < 0) \
            wire.failure = -ERROR_MALFORMED;                                         \
    } while (0)

/* What weft sends */

/* Reads each byte, so that the sanitizer sees one that has been freed. */
static size_t size_of(const struct quic_output *output)
{
    TEXT(bytes);
    for (size_t i = 0; i < output->count; i++)
        text_add(&bytes, (struct slice){(char *)output->pieces[i].base, output->pieces[i].len});
    return bytes.size;
}

static void take_output(const struct quic_output *output)
{
    struct wire_stream *stream = &wire.streams[output->id];
    size_t size = size_of(output), taken = MIN(size, stream->window);
    if (stream->is_write_shut || stream->is_closed) {
        wire.application->write_shut(wire.context, output->id);
    } else if (size > 0 && taken == 0) {
        wire.application->blocked(wire.context, output->id);
    } else {
        stream->window -= taken;
        stream->unacknowledged += taken;
        stream->has_written_all = output->fin && taken == size;
        TELL(wrote, output->id, taken);
    }
}

static void send_all(void)
{
    for (int64_t id = 0; id < STREAM_COUNT; id++) {
        struct wire_stream *stream = &wire.streams[id];
        if (stream->stops_reading && !stream->has_stopped_reading && !stream->has_read_all) {
            stream->has_stopped_reading = true;
            TELL(stopped_reading, id, stream->user_data, stream->code);
        }
    }
    while (!wire.failure) {
        struct quic_output output = {.id = -1};
        TELL(next_output, &output);
        if (wire.failure || output.id < 0)
            break;
        take_output(&output);
    }
    wire.application->sent(wire.context);
}

/* What the peer sends */

/* RFC 9204 4.1.1 and 4.1.2. The length starts in the last `bits` of the byte `first`. */
static void add_string(struct text *into, unsigned first, unsigned bits, struct slice string)
{
    size_t most = (1U << bits) - 1, rest = string.size - most;
    add_byte(into, first | MIN(string.size, most));
    for (; string.size >= most && rest > 0x7f; rest >>= 7)
        add_byte(into, rest | 0x80);
    if (string.size >= most)
        add_byte(into, rest);
    text_add(into, string);
}

static void add_fields(struct text *section, struct slice fields)
{
    text_add(section, SLICE("\0\0"));
    while (fields.size > 0) {
        struct slice value = slice_split(&fields, '|'), name = slice_split(&value, '=');
        if (name.size == 0) {
            text_add(section, value);
        } else {
            add_string(section, 0x20, 3, name);
            add_string(section, 0, 7, value);
        }
    }
}

static void add_frame(struct text *into, struct slice part)
{
    unsigned type = take_byte(&part);
    TEXT(payload);
    (type == HEADERS_FRAME ? add_fields : text_add)(&payload, part);
    const size_t header[] = {0x40, type, 0x80, payload.size >> 16, payload.size >> 8, payload.size};
    for (size_t i = 0; i < COUNT_OF(header); i++)
        add_byte(into, header[i]);
    text_add(into, text_slice(&payload));
}

static void receive(int64_t id, enum quic_event event, struct slice payload)
{
    struct wire_stream *stream = &wire.streams[id];
    if (stream->has_read_all)
        return;
    TEXT(bytes);
    (event <= EVENT_LAST_FRAME ? add_frame : text_add)(&bytes, payload);
    stream->has_read_all = event != EVENT_FRAME && event != EVENT_BYTES;
    if (event == EVENT_RESET) {
        stream->code = NGHTTP3_H3_NO_ERROR + take_byte(&payload);
        TELL(reset, id, stream->user_data, stream->code);
    } else if (!stream->stops_reading && (bytes.size > 0 || stream->has_read_all)) {
        TELL(received, id, stream->user_data, text_slice(&bytes), stream->has_read_all);
    }
}

static void shut_write(struct wire_stream *stream, uint64_t code)
{
    if (stream->has_written_all && stream->unacknowledged == 0)
        return;
    stream->is_write_shut = true;
    stream->unacknowledged = 0;
    stream->code = code;
}

static void acknowledge(int64_t id)
{
    struct wire_stream *stream = &wire.streams[id];
    if (stream->unacknowledged > 0)
        TELL(acknowledged, id, stream->user_data, stream->unacknowledged);
    stream->unacknowledged = 0;
    if (stream->has_read_all && (stream->has_written_all || stream->is_write_shut)) {
        TELL(closed, id, stream->user_data, stream->code);
        *stream = (struct wire_stream){.is_closed = true};
    }
}

/* ngtcp2 lets through no event that the stream's kind forbids. */
static void play(struct slice part)
{
    enum quic_event event = take_byte(&part) % EVENT_COUNT;
    int64_t id = take_byte(&part) % STREAM_COUNT;
    struct wire_stream *stream = &wire.streams[id];
    bool is_own = (id & FROM_SERVER) == (wire.side == QUIC_WIRE_SERVER);
    if (stream->is_closed || (!stream->is_open && (is_own || id % 4 == FROM_SERVER)))
        return;
    stream->is_open = true;
    if (event == EVENT_ACKNOWLEDGE) {
        acknowledge(id);
    } else if (event <= EVENT_RESET) {
        if (!is_own || !(id & UNIDIRECTIONAL))
            receive(id, event, part);
    } else if (is_own || !(id & UNIDIRECTIONAL)) {
        stream->window += part.size;
        if (event == EVENT_STOP_SENDING)
            shut_write(stream, NGHTTP3_H3_NO_ERROR + take_byte(&part));
        else
            TELL(unblocked, id, stream->user_data);
    }
}

/* One round for the fibers that the input has woken, and one for those that their output has. */
WRAP(int, quic_read, struct quic_connection *connection, uint64_t until_ns)
{
    (void)connection, (void)until_ns;
    for (int round = 0; round < 2; round++) {
        strand_defer(strand_current(), &wire.turn);
        TRY(condition_wait(&wire.turn_ended, "turn", NEVER));
        send_all();
    }
    if (wire.script.size == 0 && !wire.failure)
        wire.failure = -ERROR_CLOSED;
    if (!wire.failure)
        play(take_part(&wire.script));
    return wire.failure;
}

/* The other calls that http/h3 makes */

WRAP(void, quic_attach, struct quic_connection *connection,
     const struct quic_application *application, void *context)
{
    (void)connection;
    wire.application = application;
    wire.context = context;
}

WRAP(int, quic_failure, const struct quic_connection *connection)
{
    (void)connection;
    return wire.failure;
}

WRAP(const char *, quic_failure_cause, const struct quic_connection *connection)
{
    (void)connection;
    return NULL;
}

WRAP(ngtcp2_conn *, quic_transport, const struct quic_connection *connection)
{
    return (ngtcp2_conn *)connection;
}

WRAP(void, quic_send_now, struct quic_connection *connection)
{
    (void)connection;
    send_all();
}

WRAP(void, quic_send_soon, struct quic_connection *connection)
{
    (void)connection;
}

WRAP(void, quic_interrupt, struct quic_connection *connection)
{
    (void)connection;
}

WRAP(void, quic_set_close_code, struct quic_connection *connection, uint64_t code)
{
    (void)connection, (void)code;
}

WRAP(int, ngtcp2_conn_open_uni_stream, ngtcp2_conn *transport, int64_t *id, void *user_data)
{
    (void)transport, (void)user_data;
    *id = wire.next_unidirectional;
    wire.next_unidirectional += 4;
    wire.streams[*id].is_open = wire.streams[*id].has_read_all = true;
    wire.streams[*id].has_written_all = false;
    return 0;
}

WRAP(int, ngtcp2_conn_set_stream_user_data, ngtcp2_conn *transport, int64_t id, void *user_data)
{
    (void)transport;
    REQUIRE(wire.streams[id].is_open);
    wire.streams[id].user_data = user_data;
    return 0;
}

WRAP(void *, ngtcp2_conn_get_stream_user_data, ngtcp2_conn *transport, int64_t id)
{
    (void)transport;
    return wire.streams[id].user_data;
}

WRAP(int, ngtcp2_conn_shutdown_stream_read, ngtcp2_conn *transport, uint32_t flags, int64_t id,
     uint64_t code)
{
    (void)transport, (void)flags;
    struct wire_stream *stream = &wire.streams[id];
    stream->stops_reading = stream->is_open;
    stream->code = stream->has_read_all ? stream->code : code;
    return 0;
}

WRAP(int, ngtcp2_conn_shutdown_stream_write, ngtcp2_conn *transport, uint32_t flags, int64_t id,
     uint64_t code)
{
    (void)transport, (void)flags;
    shut_write(&wire.streams[id], code);
    return 0;
}

WRAP(int, ngtcp2_conn_shutdown_stream, ngtcp2_conn *transport, uint32_t flags, int64_t id,
     uint64_t code)
{
    shut_write(&wire.streams[id], code);
    return __wrap_ngtcp2_conn_shutdown_stream_read(transport, flags, id, code);
}

WRAP(uint64_t, ngtcp2_conn_get_max_stream_data_left, ngtcp2_conn *transport, int64_t id)
{
    (void)transport;
    return wire.streams[id].window;
}

WRAP(int, ngtcp2_conn_extend_max_stream_offset, ngtcp2_conn *transport, int64_t id, uint64_t size)
{
    (void)transport, (void)id, (void)size;
    return 0;
}

WRAP(void, ngtcp2_conn_extend_max_offset, ngtcp2_conn *transport, uint64_t size)
{
    (void)transport, (void)size;
}

WRAP(void, ngtcp2_conn_extend_max_streams_bidi, ngtcp2_conn *transport, size_t count)
{
    (void)transport, (void)count;
}

WRAP(ngtcp2_duration, ngtcp2_conn_get_pto, ngtcp2_conn *transport)
{
    (void)transport;
    return NGTCP2_MILLISECONDS;
}
