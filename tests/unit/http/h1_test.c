#include "tests/unit/support/sockets.h"

#include "base/text.h"
#include "http/h1/h1.h"

#include <unistd.h>

/* A codec on one end of a connection, and raw bytes on the other. */
static struct {
    struct socket near, far;
    struct arena arena;
    struct h1 h1;
    struct http_head head;
} bench;

static struct http_channel *const channel = &bench.h1.channel;

static void begin(enum h1_role role)
{
    connect_pair("127.0.0.1", &bench.near, &bench.far);
    h1_init(&bench.h1, role, &bench.near.stream, &bench.arena);
}

static void end(void)
{
    assert_ok(scope_join(scope_current()));
    stream_close(&bench.near.stream, STREAM_DROP);
    stream_close(&bench.far.stream, STREAM_DROP);
    arena_release(&bench.arena);
}

struct feed {
    struct slice bytes;
    size_t step;
};

static int feed(void *argument)
{
    struct feed *feed = argument;
    for (struct slice rest = feed->bytes; rest.size > 0; rest = slice_after(rest, feed->step)) {
        TRY(stream_write(&bench.far.stream, slice_first(rest, feed->step)));
        TRY(stream_drain(&bench.far.stream));
    }
    return shutdown(bench.far.fd, SHUT_WR);
}

static void describe_fields(struct text *text, const struct http_fields *fields)
{
    for (uint32_t i = 0; i < fields->count; i++)
        text_format(text, "|%.*s=%.*s", SLICE_FORMAT(fields->items[i].name),
                    SLICE_FORMAT(fields->items[i].value));
}

/* Reads a message that arrives in steps of that size, and describes it in one line. */
static int read_message(enum h1_role role, struct slice bytes, size_t step, struct text *text)
{
    begin(role);
    spawn(feed, &(struct feed){bytes, step});
    ssize_t result = http_read_head(channel, &bench.head, NEVER);
    if (result == 0) {
        struct slice piece;
        text_add(text, SLICE("|"));
        while ((result = http_read_body(channel, &piece, NEVER)) > 0)
            text_add(text, piece);
        text_format(text, "|%.*s %.*s %.*s%.*s", SLICE_FORMAT(bench.head.method),
                    SLICE_FORMAT(bench.head.target), SLICE_FORMAT(bench.head.authority),
                    SLICE_FORMAT(bench.head.reason));
        describe_fields(text, &bench.head.fields);
        describe_fields(text, &channel->trailers);
    }
    end();
    return (int)result;
}

static void check_reading(enum h1_role role, const char *bytes, int error, const char *expected)
{
    const size_t steps[] = {1, 7, 1 << 20};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        TEXT(text);
        int result = read_message(role, slice_of(bytes), steps[i], &text);
        if (result != error)
            fail_msg("%s gave %d, not %d", bytes, result, error);
        if (expected)
            assert_string_equal(text.data, expected);
    }
}

#define POST "POST / HTTP/1.1\r\nHost: h\r\n"
#define CHUNKED "Transfer-Encoding: chunked\r\n\r\n"

FIBER_TEST(requests_mean_the_same_however_they_arrive)
{
    const char *cases[][2] = {
        {"\r\nGET /a?b HTTP/1.1\r\nHost: h:1\r\nx_Y:  v \r\nEmpty:\r\n\r\n",
         "||GET /a?b h:1|x_Y=v|Empty="},
        {"GET / HTTP/1.0\r\n\r\n", "||GET / "},
        {"GET http://o:8?q HTTP/1.1\r\nHost: h\r\n\r\n", "||GET /?q o:8"},
        {"OPTIONS * HTTP/1.1\r\nHost: [::1]:80\r\n\r\n", "||OPTIONS * [::1]:80"},
        {POST "Connection: x-hop\r\nX-Hop: 1\r\nUpgrade: a\r\nContent-Length: 3\r\n\r\nabcGET",
         "|abc|POST / h"},
        {POST CHUNKED "2;x=y\r\nab\r\n1\r\nc\r\n0\r\nSum: 1\r\nX-Forwarded-For: x\r\n\r\n",
         "|abc|POST / h|Sum=1"},
        {POST "Connection: upgrade\r\nUpgrade: h2c\r\n" CHUNKED "1\r\na\r\n0\r\n\r\n",
         "|a|POST / h"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_reading(H1_SERVER, cases[i][0], 0, cases[i][1]);
}

FIBER_TEST(bad_requests_are_refused_however_they_arrive)
{
    const struct {
        const char *bytes;
        int error;
    } cases[] = {
        {"", -ERROR_CLOSED},
        {"GET /", -ERROR_TRUNCATED},
        {POST "Content-Length: 3\r\n\r\nab", -ERROR_TRUNCATED},
        {POST CHUNKED "1\r\na\r\n0\r\n", -ERROR_TRUNCATED},
        {"GET /\r\n\r\n", -ERROR_MALFORMED},
        {"GET / RTSP/1.0\r\n\r\n", -ERROR_MALFORMED},
        {"GET / HTTP/1.1\r\n\r\n", -ERROR_MALFORMED},
        {"GET / HTTP/1.1\r\nHost: a/b\r\n\r\n", -ERROR_MALFORMED},
        {"GET http://u@h/ HTTP/1.1\r\nHost: h\r\n\r\n", -ERROR_MALFORMED},
        {"GET * HTTP/1.1\r\nHost: h\r\n\r\n", -ERROR_MALFORMED},
        {"GET / HTTP/3.0\r\nHost: h\r\n\r\n", -ERROR_HTTP_VERSION},
        {"CONNECT h:1 HTTP/1.1\r\nHost: h\r\n\r\n", -ENOTSUP},
        {POST "Host: h\r\n\r\n", -ERROR_MALFORMED},
        {POST "A: 1\r\n 2\r\n\r\n", -ERROR_MALFORMED},
        {POST "Content-Length: 1\r\n" CHUNKED, -ERROR_MALFORMED},
        {POST "Transfer-Encoding:\r\nContent-Length: 1\r\n\r\na", -ERROR_MALFORMED},
        {POST "Transfer-Encoding: gzip\r\n\r\n", -ERROR_MALFORMED},
        {POST "Transfer-Encoding: gzip, chunked\r\n\r\n", -ERROR_TRANSFER_CODING},
        {POST CHUNKED "1\na\r\n0\r\n\r\n", -ERROR_MALFORMED},
        {"POST / HTTP/1.0\r\n" CHUNKED "0\r\n\r\n", -ERROR_MALFORMED},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_reading(H1_SERVER, cases[i].bytes, cases[i].error, NULL);
}

FIBER_TEST(responses_end_where_their_framing_says)
{
    check_reading(H1_CLIENT, "HTTP/1.0 200 Fine\r\n\r\nall of it", 0, "|all of it|  Fine");
    check_reading(H1_CLIENT, "HTTP/1.1 304\r\nContent-Length: 2\r\n\r\nab", 0, "||  ");
    check_reading(H1_CLIENT, "HTTP/1.1 200 OK\r\n" CHUNKED "1\r\na\r\n", -ERROR_TRUNCATED, NULL);
    check_reading(H1_CLIENT, "HTTP/1.1 101 Switching\r\n\r\n", -ERROR_MALFORMED, NULL);
}

#define CHUNKED_OK "HTTP/1.1 200 OK\r\n" CHUNKED

FIBER_TEST(a_response_may_end_its_lines_in_bare_line_feeds)
{
    const char *cases[][2] = {
        {"HTTP/1.0 200 OK\nContent-Length: 2\n\nokay", "|ok|  OK"},
        {"HTTP/1.1 200\n\nok", "|ok|  "},
        {"HTTP/1.1 200 \nA: 1\r\nEmpty:\nBlank: \nB: 2 \n\r\n\nok",
         "|\nok|  |A=1|Empty=|Blank=|B=2"},
        {"HTTP/1.1 200 OK\r\nConnection: close\nEmpty:\n\n\r\nok", "|\r\nok|  OK|Empty="},
        {"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\n\nok", "|\nok|  OK"},
        {"HTTP/1.1 204 None\n\n", "||  None"},
        {"HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n2\r\nok\r\n0\r\nA: 1\n\n", "|ok|  OK|A=1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_reading(H1_CLIENT, cases[i][0], 0, cases[i][1]);
    check_reading(H1_CLIENT, "HTTP/1.1 200 OK\nA: 1\n 2\n\n", -ERROR_MALFORMED, NULL);
    check_reading(H1_CLIENT, "HTTP/1.1 200 OK\nA: 1\rB: 2\n\n", -ERROR_MALFORMED, NULL);
    check_reading(H1_SERVER, POST "A: 1\n\r\n", -ERROR_MALFORMED, NULL);
    check_reading(H1_SERVER, POST CHUNKED "0\r\nA: 1\n\n", -ERROR_MALFORMED, NULL);
}

static void check_size_line(enum h1_role role, const char *line, bool is_valid)
{
    TEXT(message);
    text_format(&message, "%s%s\r\nok\r\n0\r\n\r\n", role == H1_SERVER ? POST CHUNKED : CHUNKED_OK,
                line);
    const char *reading = role == H1_SERVER ? "|ok|POST / h" : "|ok|  OK";
    check_reading(role, message.data, is_valid ? 0 : -ERROR_MALFORMED, is_valid ? reading : NULL);
}

FIBER_TEST(a_size_line_is_read_by_the_rfc_in_requests_and_loosely_in_responses)
{
    const char *valid[] = {"2",
                           "00000000000000000002",
                           "2;a",
                           "2 ;a",
                           "2; a",
                           "2;a;b=c",
                           "2\t; a \t= b ; c ;d",
                           "2;a = \"b; \\\"c\" ;d"};
    const char *loose[] = {"2 ",    "2 \t ", "2;",      "2;a ",      "2;a=b ",
                           "2;a b", "2;=b",  "2;a=\"b", "2;a=\"b\"c"};
    const char *invalid[] = {"",
                             " 2",
                             "+2",
                             "0x2",
                             "2 2",
                             "2 a",
                             "2\n",
                             "2\r",
                             "2;a\nb",
                             "2;a=\"\n\"",
                             "2;a=\"\\\n\"",
                             "2;\1",
                             "1",
                             "3",
                             "10000000000000002"};
    for (enum h1_role role = H1_SERVER; role <= H1_CLIENT; role++) {
        for (size_t i = 0; i < COUNT_OF(valid); i++)
            check_size_line(role, valid[i], true);
        for (size_t i = 0; i < COUNT_OF(loose); i++)
            check_size_line(role, loose[i], role == H1_CLIENT);
        for (size_t i = 0; i < COUNT_OF(invalid); i++)
            check_size_line(role, invalid[i], false);
    }
    check_reading(H1_CLIENT, CHUNKED_OK "2\r\nok\r\n0 \r\n\r\n", 0, "|ok|  OK");
}

FIBER_TEST(a_head_may_fill_its_limit_and_no_more)
{
    for (int excess = 0; excess <= 1; excess++) {
        TEXT(request);
        TEXT(text);
        text_format(&request, POST "A: %0*d\r\n\r\n",
                    HTTP_HEAD_LIMIT + excess - (int)strlen(POST "A: \r\n\r\n"), 1);
        assert_int_equal(read_message(H1_SERVER, text_slice(&request), 5000, &text),
                         excess ? -ERROR_HEAD_TOO_LARGE : 0);
        assert_true(excess || strstr(text.data, "||POST / h|A=000"));
    }
}

static void check_answer(const char *request, struct http_head response, const char *expected,
                         bool goes_on)
{
    begin(H1_SERVER);
    assert_ok(stream_write(&bench.far.stream, slice_of(request)));
    assert_ok(http_read_head(channel, &bench.head, NEVER));
    assert_ok(http_write_head(channel, &response));
    assert_ok(http_write_body(channel, SLICE("0123456789abcdef")));
    assert_ok(http_write_end(channel, NULL));
    assert_int_equal(h1_finish(&bench.h1), goes_on);
    await_input(&bench.far.stream, strlen(expected));
    assert_slice_equal(stream_input(&bench.far.stream), expected);
    end();
}

FIBER_TEST(framing_suits_the_client)
{
    struct http_head streamed = {.status = 200, .has_body = true}, sized = {.status = 404};
    http_head_set_length(&sized, 16);
    check_answer(POST "\r\n", streamed,
                 "HTTP/1.1 200 OK\r\n" CHUNKED "10\r\n0123456789abcdef\r\n0\r\n\r\n", true);
    check_answer("GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n", streamed,
                 "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n0123456789abcdef", false);
    check_answer("HEAD / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n", sized,
                 "HTTP/1.1 404 Not Found\r\nContent-Length: 16\r\nConnection: keep-alive\r\n\r\n",
                 true);
    check_answer(POST "Content-Length: 2\r\n\r\nab", sized,
                 "HTTP/1.1 404 Not Found\r\nContent-Length: 16\r\n\r\n0123456789abcdef", true);
    check_answer(
        POST "Content-Length: 3\r\n\r\nab", sized,
        "HTTP/1.1 404 Not Found\r\nContent-Length: 16\r\nConnection: close\r\n\r\n0123456789abcdef",
        false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(requests_mean_the_same_however_they_arrive),
        cmocka_unit_test(bad_requests_are_refused_however_they_arrive),
        cmocka_unit_test(responses_end_where_their_framing_says),
        cmocka_unit_test(a_response_may_end_its_lines_in_bare_line_feeds),
        cmocka_unit_test(a_size_line_is_read_by_the_rfc_in_requests_and_loosely_in_responses),
        cmocka_unit_test(a_head_may_fill_its_limit_and_no_more),
        cmocka_unit_test(framing_suits_the_client),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
