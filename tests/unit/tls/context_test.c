#include "tests/unit/support/sockets.h"

#include "net/socket_open.h"
#include "tls/stream.h"

#include <poll.h>
#include <unistd.h>

struct end {
    struct socket socket;
    struct stream *stream;
    struct tls_context *context;
};

static struct tls_context *server_context(const char *realm)
{
    struct tls_server_options options = {.protocols = "\x01x", .realm = realm};
    return tls_server_context(&options, &(struct problem){0});
}

static struct tls_context *client_context(void)
{
    struct tls_client_options options = {.insecure = true, .resumes = true};
    return tls_client_context(&options, &(struct problem){0});
}

static int accept_tls(void *argument)
{
    struct end *server = argument;
    return tls_accept(&server->stream, server->context, NEVER, &(const char *){0});
}

static void join(struct end *client, struct end *server, int listener,
                 const struct address *address)
{
    assert_ok(socket_connect(&client->socket, address, NEVER));
    socket_adopt(&server->socket, socket_accept(listener, &(struct address){0}));
    client->stream = &client->socket.stream;
    server->stream = &server->socket.stream;
    spawn(accept_tls, server);
    assert_ok(tls_connect(&client->stream, client->context, &(struct tls_peer){"localhost", "x"},
                          NEVER, &(const char *){0}));
    assert_ok(scope_join(scope_current()));
}

/* The client reads, and so takes in the ticket. */
static void talk_and_part(struct end *client, struct end *server)
{
    assert_ok(stream_write(server->stream, SLICE("hello")));
    await_input(client->stream, 5);
    assert_slice_equal(stream_input(client->stream), "hello");
    stream_close(client->stream, STREAM_DROP);
    stream_close(server->stream, STREAM_DROP);
}

FIBER_TEST(streams_outlive_their_contexts)
{
    struct address address;
    int listener = listen_on("127.0.0.1", &address);
    struct end client = {.context = client_context()}, server = {.context = server_context("a")};
    join(&client, &server, listener, &address);
    tls_context_free(client.context);
    tls_context_free(server.context);
    talk_and_part(&client, &server);
    close(listener);
}

FIBER_TEST(a_stream_tells_what_its_handshake_agreed_on)
{
    struct address address;
    int listener = listen_on("127.0.0.1", &address);
    struct end client = {.context = client_context()}, server = {.context = server_context("a")};
    join(&client, &server, listener, &address);
    assert_slice_equal(tls_version(server.stream), "TLSv1.3");
    assert_true(slice_starts_with(tls_cipher(server.stream), SLICE("TLS_")));
    assert_slice_equal(tls_server_name(server.stream), "localhost");
    talk_and_part(&client, &server);
    tls_context_free(client.context);
    tls_context_free(server.context);
    close(listener);
}

FIBER_TEST(a_session_resumes_in_a_new_context_of_its_realm)
{
    static const struct {
        const char *realm;
        bool resumes;
    } steps[] = {{"a", false}, {"a", true}, {"a", true}, {"b", false}, {"b", true}};
    struct address address;
    int listener = listen_on("127.0.0.1", &address);
    struct end client = {.context = client_context()};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        struct end server = {.context = server_context(steps[i].realm)};
        join(&client, &server, listener, &address);
        assert_int_equal(tls_was_resumed(server.stream), steps[i].resumes);
        talk_and_part(&client, &server);
        tls_context_free(server.context);
    }
    tls_context_free(client.context);
    close(listener);
}

static bool is_readable(const struct end *end)
{
    return poll(&(struct pollfd){end->socket.fd, .events = POLLIN}, 1, 0) == 1;
}

FIBER_TEST(data_is_unexpected_input_on_an_idle_stream_but_a_ticket_is_not)
{
    struct address address;
    int listener = listen_on("127.0.0.1", &address);
    struct end client = {.context = client_context()}, server = {.context = server_context("a")};
    join(&client, &server, listener, &address);
    AWAIT(is_readable(&client));
    assert_false(stream_has_unexpected_input(client.stream));
    assert_true(stream_is_settled(client.stream));

    assert_ok(stream_write(server.stream, SLICE("unasked")));
    AWAIT(is_readable(&client));
    assert_true(stream_has_unexpected_input(client.stream));
    stream_close(client.stream, STREAM_DROP);
    stream_close(server.stream, STREAM_DROP);
    tls_context_free(client.context);
    tls_context_free(server.context);
    close(listener);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(streams_outlive_their_contexts),
        cmocka_unit_test(a_stream_tells_what_its_handshake_agreed_on),
        cmocka_unit_test(a_session_resumes_in_a_new_context_of_its_realm),
        cmocka_unit_test(data_is_unexpected_input_on_an_idle_stream_but_a_ticket_is_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
