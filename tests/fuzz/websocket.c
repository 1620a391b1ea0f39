/* An input is a byte that says in what steps the rest arrives, and what a server sends on a
 * WebSocket. The steps must make no difference to what is read. */
#include "load/websocket/reader.h"
#include "tests/fuzz/target.h"

struct reading {
    struct message_reader reader;
    struct text seen;
};

static void note(struct reading *reading, enum websocket_opcode kind, struct slice payload)
{
    text_format(&reading->seen, "%d %zu ", (int)kind, payload.size);
    text_add(&reading->seen, payload);
}

static void note_messages(struct reading *reading)
{
    for (struct message *message; (message = message_reader_take(&reading->reader));) {
        REQUIRE(message->kind == WEBSOCKET_TEXT || message->kind == WEBSOCKET_BINARY);
        note(reading, message->kind, text_slice(&message->payload));
        message_free(message);
    }
}

static void note_ping(struct message_reader *reader, struct slice payload)
{
    struct reading *reading = CONTAINER_OF(reader, struct reading, reader);
    REQUIRE(payload.size <= 125);
    note_messages(reading);
    note(reading, WEBSOCKET_PING, payload);
}

static struct text read_in_steps(struct slice input, size_t step)
{
    struct reading reading = {0};
    message_reader_init(&reading.reader);
    reading.reader.on_ping = note_ping;
    reading.reader.keeping = KEEP_ALL;
    int result = 0;
    for (; input.size > 0; input = slice_after(input, step))
        result = message_reader_feed(&reading.reader, slice_first(input, step));
    note_messages(&reading);
    if (reading.reader.close_code)
        note(&reading, WEBSOCKET_CLOSE, message_reader_close_reason(&reading.reader));
    text_format(&reading.seen, "%d %u", result, reading.reader.close_code);
    message_reader_release(&reading.reader);
    return reading.seen;
}

void fuzz_websocket(struct slice input)
{
    size_t step = take_byte(&input) + 1;
    AT_EXIT(text_release) struct text at_once = read_in_steps(input, input.size);
    AT_EXIT(text_release) struct text in_steps = read_in_steps(input, step);
    REQUIRE(slice_equals(text_slice(&at_once), text_slice(&in_steps)));
}
