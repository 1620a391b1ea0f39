#include "tests/unit/support/sockets.h"

#include "net/hangup.h"
#include "tls/stream.h"

#include <unistd.h>

enum { TRANSFER_SIZE = 8 << 20 };

static char byte_at(size_t position)
{
    return (char)(position * 31 + position / 251);
}

static int send_pattern(void *stream)
{
    static char pattern[200000];
    struct random random = {1};
    for (size_t sent = 0, size; sent < TRANSFER_SIZE; sent += size) {
        size = random_below(&random, random_below(&random, 4) ? 500 : sizeof pattern);
        size = MIN(size, TRANSFER_SIZE - sent);
        for (size_t i = 0; i < size; i++)
            pattern[i] = byte_at(sent + i);
        assert_ok(stream_write(stream, (struct slice){pattern, size}));
        assert_true(stream_backlog(stream) <= 64 << 10);
    }
    stream_close(stream, STREAM_FINISH);
    return 0;
}

static void check_transfer(struct stream *from, struct stream *to)
{
    spawn(send_pattern, from);
    size_t received = 0;
    while (stream_fill(to, NEVER) > 0) {
        struct slice input = stream_input(to);
        for (size_t i = 0; i < input.size; i++)
            if (input.data[i] != byte_at(received++))
                fail_msg("byte %zu is wrong", received - 1);
        stream_consume(to, input.size);
    }
    assert_int_equal(received, TRANSFER_SIZE);
    assert_int_equal(stream_fill(to, NEVER), 0);
    stream_close(to, STREAM_DROP);
    assert_ok(scope_join(scope_current()));
}

FIBER_TEST(bytes_arrive_whole_and_in_order)
{
    struct socket client, server;
    connect_pair("127.0.0.1", &client, &server);
    check_transfer(&client.stream, &server.stream);
}

struct accepting {
    struct stream *stream;
    struct tls_context *context;
    int result;
};

static int accept_tls(void *argument)
{
    struct accepting *side = argument;
    const char *cause;
    side->result = tls_accept(&side->stream, side->context, NEVER, &cause);
    return 0;
}

static void with_tls(bool insecure, int expected)
{
    struct problem problem;
    struct socket client, server;
    connect_pair("127.0.0.1", &client, &server);
    struct accepting far = {
        &server.stream,
        tls_server_context(&(struct tls_server_options){.protocols = "\x01x"}, &problem), 0};
    struct tls_context *context =
        tls_client_context(&(struct tls_client_options){.insecure = insecure}, &problem);
    spawn(accept_tls, &far);

    const char *cause;
    struct stream *near = &client.stream;
    assert_int_equal(
        tls_connect(&near, context, &(struct tls_peer){"localhost", "x"}, NEVER, &cause), expected);
    assert_ok(scope_join(scope_current()));
    if (expected == 0) {
        check_transfer(far.stream, near);
    } else {
        assert_non_null(strstr(cause, "self-signed"));
        assert_int_equal(far.result, -ERROR_TLS);
        stream_close(near, STREAM_DROP);
        stream_close(far.stream, STREAM_DROP);
    }
    tls_context_free(context);
    tls_context_free(far.context);
}

FIBER_TEST(bytes_arrive_whole_and_in_order_over_tls)
{
    with_tls(true, 0);
}

FIBER_TEST(an_untrusted_certificate_is_refused_with_its_cause)
{
    with_tls(false, -ERROR_TLS_CERTIFICATE);
}

FIBER_TEST(a_fill_that_timed_out_loses_nothing)
{
    struct socket client, server;
    connect_pair("127.0.0.1", &client, &server);
    assert_int_equal(stream_fill(&server.stream, fiber_after(MILLISECOND)), -ETIME);
    assert_false(stream_is_settled(&server.stream));
    assert_ok(stream_write(&client.stream, SLICE("late")));
    await_input(&server.stream, 4);
    assert_slice_equal(stream_input(&server.stream), "late");

    /* With a recv still in the ring, closing must send the FIN all the same. */
    assert_int_equal(stream_fill(&server.stream, 0), -ETIME);
    stream_close(&server.stream, STREAM_DROP);
    assert_int_equal(stream_fill(&client.stream, NEVER), 0);
    stream_close(&client.stream, STREAM_DROP);
}

FIBER_TEST(a_peer_that_never_reads_times_the_writer_out)
{
    static const char block[50000];
    struct socket client, server;
    connect_pair("127.0.0.1", &client, &server);
    stream_set_write_timeout(&client.stream, 20 * MILLISECOND);
    int result;
    while ((result = stream_write(&client.stream, (struct slice){block, sizeof block})) == 0) {
    }
    assert_int_equal(result, -ETIME);
    stream_close(&client.stream, STREAM_RESET);
    stream_close(&server.stream, STREAM_DROP);
}

FIBER_TEST(more_sockets_than_provided_buffers_can_have_bytes_at_once)
{
    enum { PAIRS = 400 };
    static struct socket clients[PAIRS], servers[PAIRS];
    for (int i = 0; i < PAIRS; i++) {
        connect_pair("127.0.0.1", &clients[i], &servers[i]);
        assert_int_equal(write(clients[i].fd, &i, sizeof i), sizeof i);
    }
    for (int i = 0; i < PAIRS; i++)
        assert_int_equal(stream_fill(&servers[i].stream, 0), -ETIME);
    for (int i = 0; i < PAIRS; i++) {
        await_input(&servers[i].stream, sizeof i);
        assert_memory_equal(stream_input(&servers[i].stream).data, &i, sizeof i);
        stream_close(&servers[i].stream, STREAM_DROP);
        stream_close(&clients[i].stream, STREAM_DROP);
    }
}

FIBER_TEST(a_peer_that_leaves_cancels_a_long_wait)
{
    struct socket client, server;
    connect_pair("127.0.0.1", &client, &server);
    assert_ok(shutdown(client.fd, SHUT_WR));
    {
        SCOPE(request, SCOPE_SUPERVISE, NEVER);
        HANGUP_WATCH(watch, &server.stream, HANGUP_ON_RESET);
        assert_ok(fiber_sleep_until(fiber_after(30 * MILLISECOND)));
    }
    {
        SCOPE(request, SCOPE_SUPERVISE, NEVER);
        HANGUP_WATCH(watch, &server.stream, HANGUP_ON_FIN);
        assert_int_equal(fiber_sleep_until(NEVER), -ECANCELED);
        assert_int_equal(request.reason, CANCEL_PEER_LEFT);
    }
    assert_true(stream_has_unexpected_input(&server.stream));
    stream_close(&server.stream, STREAM_DROP);
    stream_close(&client.stream, STREAM_DROP);
}

TEST(addresses_are_written_as_people_write_them)
{
    const char *cases[][2] = {{"10.0.200.7", "10.0.200.7:80"},
                              {"2001:DB8:0::1", "[2001:db8::1]:80"},
                              {"::ffff:192.0.2.105", "192.0.2.105:80"}};
    struct address address;
    char text[ADDRESS_TEXT_SIZE];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(address_parse(&address, cases[i][0], 80));
        assert_string_equal(address_text(&address, text), cases[i][1]);
    }
    assert_false(address_parse(&address, "example.test", 80));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_arrive_whole_and_in_order),
        cmocka_unit_test(bytes_arrive_whole_and_in_order_over_tls),
        cmocka_unit_test(an_untrusted_certificate_is_refused_with_its_cause),
        cmocka_unit_test(a_fill_that_timed_out_loses_nothing),
        cmocka_unit_test(a_peer_that_never_reads_times_the_writer_out),
        cmocka_unit_test(more_sockets_than_provided_buffers_can_have_bytes_at_once),
        cmocka_unit_test(a_peer_that_leaves_cancels_a_long_wait),
        cmocka_unit_test(addresses_are_written_as_people_write_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
