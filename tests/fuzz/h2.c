/* HTTP/2 to HTTP/1. Few random changes leave the lengths in frames and in HPACK right, so those are
 * worked out here. An input is a byte for the size of its steps, 0 being all at once, and then a
 * part for each frame: a byte each for its type, flags and stream, and its payload. The payload of
 * HEADERS and CONTINUATION is `name=value|name=value`, unless the type has VERBATIM added. */
#include "http/h2/h2.h"
#include "http/h2/server.h"
#include "tests/fuzz/relay.h"

enum { TYPE_MASK = 0x1f, VERBATIM = 0x20, UNFRAMED = 0x40, HPACK_PREFIX = 0x7f };

#define EMPTY_SETTINGS SLICE("\0\0\0\4\0\0\0\0\0")

/* RFC 7541 5.1 and 5.2 */
static void add_string(struct text *block, struct slice string)
{
    add_byte(block, MIN(string.size, HPACK_PREFIX));
    if (string.size >= HPACK_PREFIX) {
        size_t rest = string.size - HPACK_PREFIX;
        for (; rest > 0x7f; rest >>= 7)
            add_byte(block, rest | 0x80);
        add_byte(block, rest);
    }
    text_add(block, string);
}

/* Each goes into the table. What has no name is HPACK as it stands, and so can refer to that. */
static void add_fields(struct text *block, struct slice fields)
{
    while (fields.size > 0) {
        struct slice value = slice_split(&fields, '|'), name = slice_split(&value, '=');
        if (name.size == 0) {
            text_add(block, value);
        } else {
            add_byte(block, 0x40);
            add_string(block, name);
            add_string(block, value);
        }
    }
}

static void add_frame(struct text *frames, struct slice part)
{
    unsigned type = take_byte(&part), flags = take_byte(&part), stream = take_byte(&part);
    TEXT(payload);
    bool has_fields = type == NGHTTP2_HEADERS || type == NGHTTP2_CONTINUATION;
    (has_fields ? add_fields : text_add)(&payload, part);
    const size_t header[] = {payload.size >> 16,
                             payload.size >> 8,
                             payload.size,
                             type & TYPE_MASK,
                             flags,
                             0,
                             0,
                             0,
                             stream};
    for (size_t i = 0; !(type & UNFRAMED) && i < COUNT_OF(header); i++)
        add_byte(frames, header[i]);
    text_add(frames, text_slice(&payload));
}

static struct slice add_frames(struct text *frames, struct slice input)
{
    text_add(frames, EMPTY_SETTINGS);
    while (input.size > 0)
        add_frame(frames, take_part(&input));
    return text_slice(frames);
}

void fuzz_h2_request(struct slice input)
{
    static const _Atomic uint64_t never = NEVER;
    size_t step = take_byte(&input);
    TEXT(frames);
    text_add(&frames, SLICE(NGHTTP2_CLIENT_MAGIC));
    WIRE(client, .unread = add_frames(&frames, input), .step = step, .takes_turns = true);
    struct h2_server *server =
        h2_server_create(wire_stream(&client),
                         &(struct h2_server_options){relay_stream, NULL, NEVER, NEVER, &never});
    REQUIRE(server && !h2_server_run(server));
    h2_server_destroy(server);
}

struct call {
    struct h2_session *session;
    enum question question;
};

static int make_call(void *argument)
{
    const struct call *call = argument;
    SHIELD(calling);
    AT_EXIT(arena_release) struct arena arena = {0};
    WIRE(client, .step = 0);
    ACCOUNT(account);
    struct h2_stream from;
    struct h1 to;
    h2_stream_init(&from, call->session, &arena);
    h1_init(&to, H1_SERVER, wire_stream(&client), &arena);
    relay_question(call->question, &to, &from.channel);
    relay_message(&from.channel, &to, &account);
    relay_hang_up(&to, &client);
    h2_stream_destroy(&from, NGHTTP2_CANCEL);
    check_responses(call->question, SLICE(""), &client, &account);
    return 0;
}

/* Streams 1, 3, 5 and 7 have asked the questions that HTTP/2 can carry. */
static void read_responses(struct h2_session *session)
{
    struct call calls[QUESTION_UPGRADE];
    SCOPE(reader, SCOPE_SUPERVISE, NEVER);
    session->scope = &reader;
    for (enum question question = 0; question < COUNT_OF(calls); question++) {
        calls[question] = (struct call){session, question};
        REQUIRE(scope_spawn(&reader, "call", make_call, &calls[question], NULL) == 0);
    }
    int result;
    while ((result = h2_session_read(session, NEVER)) == 0) {
    }
    scope_cancel(&reader, CANCEL_PEER_LEFT);
    h2_session_fail(session, result);
    IGNORE(scope_join(&reader));
    session->scope = NULL;
}

void fuzz_h2_response(struct slice input)
{
    static const struct h2_role role = {0};
    size_t step = take_byte(&input);
    TEXT(frames);
    WIRE(server, .unread = add_frames(&frames, input), .step = step, .takes_turns = true);
    struct h2_session session;
    REQUIRE(h2_session_init(&session, &role, wire_stream(&server), H2_NARROW_WINDOW) == 0);
    read_responses(&session);
    h2_session_destroy(&session);
}
