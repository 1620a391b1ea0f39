/* HTTP/3 to HTTP/1. An input is a script for quic_wire.h. */
#include "http/h3/h3.h"
#include "base/memory.h"
#include "http/h3/server.h"
#include "tests/fuzz/quic_wire.h"
#include "tests/fuzz/relay.h"

#include <stdlib.h>

void fuzz_h3_request(struct slice input)
{
    static const _Atomic uint64_t never = NEVER;
    struct h3_server *server =
        h3_server_create(quic_wire_open(QUIC_WIRE_SERVER, input),
                         &(struct h3_server_options){relay_stream, NULL, NEVER, NEVER, &never});
    REQUIRE(server && !h3_server_run(server));
    h3_server_destroy(server);
}

struct call {
    struct h3_session *session;
    enum question question;
};

static int make_call(void *argument)
{
    const struct call *call = argument;
    SHIELD(calling);
    AT_EXIT(arena_release) struct arena arena = {0};
    WIRE(client, .step = 0);
    ACCOUNT(account);
    struct h3_stream *from = must(malloc(sizeof *from));
    struct h1 to;
    h3_stream_init(from, call->session, 4 * (int64_t)call->question, &arena);
    h1_init(&to, H1_SERVER, wire_stream(&client), &arena);
    relay_question(call->question, &to, &from->channel);
    relay_message(&from->channel, &to, &account);
    relay_hang_up(&to, &client);
    h3_stream_release(from, NGHTTP3_H3_REQUEST_CANCELLED);
    check_responses(call->question, SLICE(""), &client, &account);
    return 0;
}

/* Streams 0, 4, 8 and 12 have asked the questions that HTTP/3 can carry. */
static void read_responses(struct h3_session *session)
{
    struct call calls[QUESTION_UPGRADE];
    SCOPE(reader, SCOPE_SUPERVISE, NEVER);
    for (enum question question = 0; question < COUNT_OF(calls); question++) {
        calls[question] = (struct call){session, question};
        REQUIRE(scope_spawn(&reader, "call", make_call, &calls[question], NULL) == 0);
    }
    int result;
    while ((result = quic_read(session->connection, NEVER) ?: session->error) == 0) {
    }
    h3_session_fail(session, result, NULL);
    IGNORE(scope_join(&reader));
}

static void limits_changed(struct h3_session *session)
{
    REQUIRE(session->going_away);
}

static void free_stream(struct h3_stream *stream)
{
    free(stream);
}

void fuzz_h3_response(struct slice input)
{
    static const struct h3_role role = {.limits_changed = limits_changed, .free = free_stream};
    struct h3_session session;
    REQUIRE(h3_session_init(&session, &role, quic_wire_open(QUIC_WIRE_CLIENT, input)) == 0);
    read_responses(&session);
    h3_session_destroy(&session);
}
