#include "tests/unit/support/sockets.h"

#include "http/client/client.h"
#include "net/socket_open.h"

#include <unistd.h>

/* Writes `response` on the server's end, and has the call make its request and read the head. */
static int request(struct http_call *call, int server, const char *response)
{
    struct http_head head = {SLICE("GET"), SLICE("/"), .authority = SLICE("a")}, answer;
    assert_ok(http_write_head(call->channel, &head));
    assert_int_equal(write(server, response, strlen(response)), strlen(response));
    if (!strstr(response, "\r\n\r\n"))
        shutdown(server, SHUT_WR);
    return http_read_head(call->channel, &answer, NEVER);
}

/* The server answers one request, and then closes after writing `last_words` to the next. */
static enum http_call_failure failure_after(const char *last_words, enum http_pool_sharing sharing)
{
    struct http_endpoint endpoint = {.addresses.count = 1};
    int listener = listen_on("127.0.0.1", &endpoint.addresses.items[0]);
    struct http_pool *pool = http_pool_create(&endpoint, sharing, 1);
    ARENA(arena, 4096);
    struct http_call_options options = {.arena = &arena, .connect_until_ns = NEVER};
    struct http_call call;

    assert_ok(http_call_open(&call, pool, &options));
    assert_true(http_call_is_first(&call));
    assert_int_equal(http_call_classify(&call, -ERROR_CLOSED), HTTP_CALL_OTHER);
    assert_int_equal(http_call_classify(&call, -ERROR_REFUSED), HTTP_CALL_REFUSED);
    assert_int_equal(http_call_classify(&call, -ERROR_GOING_AWAY), HTTP_CALL_UNPROCESSED);
    int server = socket_accept(listener, &(struct address){0});
    assert_ok(request(&call, server, "HTTP/1.1 204 No Content\r\n\r\n"));
    assert_ok(http_drain(call.channel));
    http_call_close(&call);

    assert_ok(http_call_open(&call, pool, &options));
    assert_false(http_call_is_first(&call));
    enum http_call_failure failure = http_call_classify(&call, request(&call, server, last_words));
    http_call_close(&call);
    http_pool_destroy(pool);
    close(server);
    close(listener);
    return failure;
}

FIBER_TEST(a_reused_connection_is_stale_only_if_none_of_the_response_came)
{
    assert_int_equal(failure_after("", HTTP_POOL_PRIVATE), HTTP_CALL_STALE);
    assert_int_equal(failure_after("HTTP/1.1 2", HTTP_POOL_PRIVATE), HTTP_CALL_OTHER);
}

FIBER_TEST(so_is_a_pipelined_connection)
{
    assert_int_equal(failure_after("", HTTP_POOL_ONE_CONNECTION), HTTP_CALL_STALE);
    assert_int_equal(failure_after("HTTP/1.1 2", HTTP_POOL_ONE_CONNECTION), HTTP_CALL_OTHER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reused_connection_is_stale_only_if_none_of_the_response_came),
        cmocka_unit_test(so_is_a_pipelined_connection),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
