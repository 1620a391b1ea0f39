/* A stream against a bare OpenSSL server, whose records the test passes on as it likes. */
#include "tests/unit/support/sockets.h"

#include "tls/openssl.h"
#include "tls/stream.h"

struct pair {
    struct socket near_socket, far_socket;
    struct stream *near;
    struct tls_context *near_context, *far_context;
    SSL *far;
};

static void pass_on(struct pair *pair, size_t limit)
{
    char bytes[16384];
    int size = BIO_read(SSL_get_wbio(pair->far), bytes, (int)MIN(limit, sizeof bytes));
    assert_ok(stream_append(&pair->far_socket.stream, (struct slice){bytes, (size_t)MAX(size, 0)}));
}

static void take_in(struct pair *pair)
{
    struct stream *far = &pair->far_socket.stream;
    assert_true(stream_fill(far, NEVER) > 0);
    BIO_write(SSL_get_rbio(pair->far), stream_input(far).data, (int)stream_input(far).size);
    stream_consume(far, stream_input(far).size);
}

static int shake_hands(void *argument)
{
    struct pair *pair = argument;
    for (int done = 0; done != 1; pass_on(pair, SIZE_MAX)) {
        take_in(pair);
        done = SSL_accept(pair->far);
    }
    return 0;
}

static void open_pair_with(struct pair *pair, int version, bool renegotiates)
{
    struct problem problem;
    const char *cause;
    connect_pair("127.0.0.1", &pair->near_socket, &pair->far_socket);
    pair->near = &pair->near_socket.stream;
    pair->near_context = tls_client_context(
        &(struct tls_client_options){.insecure = true, .renegotiates = renegotiates}, &problem);
    pair->far_context =
        tls_server_context(&(struct tls_server_options){.protocols = "\x01x"}, &problem);
    pair->far = SSL_new(pair->far_context->settings);
    SSL_set_max_proto_version(pair->far, version);
    SSL_clear_options(pair->far, SSL_OP_NO_RENEGOTIATION);
    SSL_set_bio(pair->far, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    spawn(shake_hands, pair);
    assert_ok(tls_connect(&pair->near, pair->near_context, &(struct tls_peer){"localhost", "x"},
                          NEVER, &cause));
    assert_ok(scope_join(scope_current()));
}

static void open_pair(struct pair *pair, int version)
{
    open_pair_with(pair, version, false);
}

/* Closes the server with no close_notify, and returns how the stream ends. */
static ssize_t close_pair(struct pair *pair)
{
    ssize_t result;
    assert_ok(stream_end_output(&pair->far_socket.stream));
    while ((result = stream_fill(pair->near, NEVER)) > 0) {
    }
    stream_close(pair->near, STREAM_DROP);
    stream_close(&pair->far_socket.stream, STREAM_DROP);
    SSL_free(pair->far);
    tls_context_free(pair->near_context);
    tls_context_free(pair->far_context);
    return result;
}

FIBER_TEST(a_close_inside_a_record_is_not_the_end_of_the_stream)
{
    const size_t sizes[] = {0, 1, 4, 5, 6, 20, SIZE_MAX};
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        struct pair pair;
        size_t size = sizes[i / 2];
        open_pair(&pair, i % 2 ? TLS1_2_VERSION : TLS1_3_VERSION);
        assert_int_equal(SSL_write(pair.far, "a whole record", 14), 14);
        pass_on(&pair, size);
        assert_int_equal(close_pair(&pair), size == 0 || size == SIZE_MAX ? 0 : -ECONNRESET);
    }
}

FIBER_TEST(an_error_left_on_the_thread_harms_no_connection)
{
    struct pair pair;
    open_pair(&pair, TLS1_3_VERSION);
    SSL_write(pair.far, "hello", 5);
    pass_on(&pair, 7);
    ERR_raise(ERR_LIB_X509, ERR_R_MALLOC_FAILURE);
    await_input(&pair.near_socket.stream, 7);
    assert_int_equal(stream_fill(pair.near, 0), -ETIME);
    pass_on(&pair, SIZE_MAX);
    await_input(pair.near, 5);
    assert_int_equal(close_pair(&pair), 0);
}

FIBER_TEST(endless_requests_to_renegotiate_end_the_connection)
{
    struct pair pair;
    open_pair(&pair, TLS1_2_VERSION);
    int asked = 0;
    for (ssize_t result = 1; result > 0 && asked < 100; asked++) {
        SSL_renegotiate(pair.far);
        assert_int_equal(SSL_do_handshake(pair.far), 1);
        assert_int_equal(SSL_write(pair.far, "x", 1), 1);
        pass_on(&pair, SIZE_MAX);
        result = stream_fill(pair.near, NEVER);
    }
    assert_in_range(asked, 2, 99);
    assert_int_equal(close_pair(&pair), -ERROR_TLS);
}

static void send_byte(struct pair *pair)
{
    assert_int_equal(SSL_write(pair->far, "x", 1), 1);
    pass_on(pair, SIZE_MAX);
}

static void update_keys(struct pair *pair, int count, int type)
{
    for (int i = 0; i < count; i++) {
        assert_int_equal(SSL_key_update(pair->far, type), 1);
        assert_int_equal(SSL_do_handshake(pair->far), 1);
        pass_on(pair, SIZE_MAX);
    }
}

static char receive_byte(struct pair *pair)
{
    char byte;
    while (SSL_read(pair->far, &byte, 1) != 1) {
        assert_int_equal(SSL_get_error(pair->far, -1), SSL_ERROR_WANT_READ);
        pass_on(pair, SIZE_MAX);
        take_in(pair);
    }
    return byte;
}

FIBER_TEST(key_updates_may_come_in_a_row_and_without_end_between_data)
{
    struct pair pair;
    open_pair(&pair, TLS1_3_VERSION);
    for (int round = 0; round < 20; round++) {
        update_keys(&pair, 100, SSL_KEY_UPDATE_REQUESTED);
        send_byte(&pair);
        assert_int_equal(stream_fill(pair.near, NEVER), 1);
        assert_ok(stream_drain(pair.near));
    }
    assert_ok(stream_write(pair.near, SLICE("y")));
    assert_int_equal(receive_byte(&pair), 'y');
    assert_int_equal(close_pair(&pair), 0);
}

FIBER_TEST(a_flood_of_key_updates_ends_the_connection)
{
    const int types[] = {SSL_KEY_UPDATE_REQUESTED, SSL_KEY_UPDATE_NOT_REQUESTED};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        struct pair pair;
        open_pair(&pair, TLS1_3_VERSION);
        update_keys(&pair, 1000, types[i]);
        send_byte(&pair);
        assert_int_equal(stream_fill(pair.near, NEVER), -ERROR_TLS);
        assert_non_null(strstr(tls_failure_cause(pair.near), "Too many"));
        assert_int_equal(close_pair(&pair), -ERROR_TLS);
    }
}

static void ask_to_renegotiate(struct pair *pair)
{
    assert_int_equal(SSL_renegotiate(pair->far), 1);
    assert_int_equal(SSL_do_handshake(pair->far), 1);
}

FIBER_TEST(a_close_after_a_refusal_to_renegotiate_names_the_key)
{
    struct pair pair;
    open_pair(&pair, TLS1_2_VERSION);
    ask_to_renegotiate(&pair);
    pass_on(&pair, SIZE_MAX);
    assert_ok(stream_end_output(&pair.far_socket.stream));
    assert_int_equal(stream_fill(pair.near, NEVER), -ERROR_TLS);
    assert_non_null(strstr(tls_failure_cause(pair.near), "tls.renegotiate"));
    assert_int_equal(close_pair(&pair), -ERROR_TLS);
}

FIBER_TEST(a_server_may_carry_on_after_a_refusal_to_renegotiate)
{
    struct pair pair;
    open_pair(&pair, TLS1_2_VERSION);
    ask_to_renegotiate(&pair);
    send_byte(&pair);
    assert_int_equal(stream_fill(pair.near, NEVER), 1);
    assert_int_equal(close_pair(&pair), 0);
}

static int await_byte(void *argument)
{
    struct pair *pair = argument;
    return (int)stream_fill(pair->near, NEVER);
}

static char upload[200 << 10];

static int send_upload(void *argument)
{
    struct pair *pair = argument;
    assert_ok(stream_write(pair->near, (struct slice){upload, 10}));
    assert_ok(stream_write(pair->near, (struct slice){upload + 10, sizeof upload - 10}));
    return 0;
}

FIBER_TEST(what_is_written_during_a_renegotiation_follows_it_whole)
{
    struct pair pair;
    for (size_t i = 0; i < sizeof upload; i++)
        upload[i] = (char)(i % 251);
    open_pair_with(&pair, TLS1_2_VERSION, true);
    spawn(await_byte, &pair);
    ask_to_renegotiate(&pair);
    pass_on(&pair, SIZE_MAX);
    take_in(&pair); /* the client's hello */
    assert_false(stream_release_buffers(pair.near));
    spawn(send_upload, &pair);

    for (size_t i = 0; i < sizeof upload; i++)
        assert_int_equal(receive_byte(&pair), upload[i]);
    assert_false(SSL_renegotiate_pending(pair.far));
    send_byte(&pair);
    assert_ok(scope_join(scope_current()));
    assert_int_equal(close_pair(&pair), 0);
}

static int renegotiate_without_end(void *argument)
{
    struct pair *pair = argument;
    struct stream *far = &pair->far_socket.stream;
    for (;;) {
        if (!SSL_renegotiate_pending(pair->far))
            ask_to_renegotiate(pair);
        pass_on(pair, SIZE_MAX);
        TRY(stream_fill(far, NEVER));
        BIO_write(SSL_get_rbio(pair->far), stream_input(far).data, (int)stream_input(far).size);
        stream_consume(far, stream_input(far).size);
        SSL_read(pair->far, &(char){0}, 1);
    }
}

FIBER_TEST(renegotiations_that_are_allowed_are_still_bounded)
{
    struct pair pair;
    open_pair_with(&pair, TLS1_2_VERSION, true);
    {
        SCOPE(server, SCOPE_SUPERVISE, NEVER);
        spawn(renegotiate_without_end, &pair);
        assert_int_equal(stream_fill(pair.near, NEVER), -ERROR_TLS);
    }
    assert_non_null(strstr(tls_failure_cause(pair.near), "Too many"));
    assert_int_equal(close_pair(&pair), -ERROR_TLS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_close_inside_a_record_is_not_the_end_of_the_stream),
        cmocka_unit_test(an_error_left_on_the_thread_harms_no_connection),
        cmocka_unit_test(endless_requests_to_renegotiate_end_the_connection),
        cmocka_unit_test(key_updates_may_come_in_a_row_and_without_end_between_data),
        cmocka_unit_test(a_flood_of_key_updates_ends_the_connection),
        cmocka_unit_test(a_close_after_a_refusal_to_renegotiate_names_the_key),
        cmocka_unit_test(a_server_may_carry_on_after_a_refusal_to_renegotiate),
        cmocka_unit_test(what_is_written_during_a_renegotiation_follows_it_whole),
        cmocka_unit_test(renegotiations_that_are_allowed_are_still_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
