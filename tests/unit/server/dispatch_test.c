/* The promises that filter.h and body_writer.h make to those who write a feature. */
#include "tests/unit/support/test_site.h"

#include "server/request/body_writer.h"
#include "server/request/filter.h"

static struct text calls;

struct named_filter {
    struct filter filter;
    const char *name;
    int (*then)(struct exchange *exchange); /* what on_request does; may be NULL */
};

static const struct named_filter *note(const struct filter *filter, const char *hook)
{
    const struct named_filter *named = (const struct named_filter *)filter;
    text_format(&calls, "%s.%s ", named->name, hook);
    return named;
}

static int note_request(const struct filter *filter, struct exchange *exchange)
{
    const struct named_filter *named = note(filter, "request");
    return named->then ? named->then(exchange) : FILTER_CONTINUE;
}

static int note_response(const struct filter *filter, struct exchange *exchange,
                         struct http_head *response)
{
    (void)exchange, (void)response;
    note(filter, "response");
    return 0;
}

static void note_finish(const struct filter *filter, struct exchange *exchange)
{
    (void)exchange;
    note(filter, "finish");
}

#define NOTING                                                                             \
    {                                                                                      \
        .on_request = note_request, .on_response = note_response, .on_finish = note_finish \
    }

static const char *ask_through(struct test_site *site, const struct filter *first,
                               const struct filter *second, const char *request)
{
    calls.size = 0;
    route_set_filters(site->generation->routes, (const struct filter *[]){first, second}, 2,
                      &site->generation->arena);
    return test_site_ask(site, request);
}

static const char *ask_with_first(struct test_site *site, int (*then)(struct exchange *exchange))
{
    struct named_filter first = {NOTING, "a", then}, second = {NOTING, "b", NULL};
    return ask_through(site, &first.filter, &second.filter, "GET /");
}

FIBER_TEST(responses_meet_the_filters_in_reverse)
{
    TEST_SITE(site, "routes: {respond: 204}");
    assert_string_equal(ask_with_first(&site, NULL), "204\n\n");
    assert_string_equal(calls.data, "a.request b.request b.response a.response a.finish b.finish ");
}

static int answer_itself(struct exchange *exchange)
{
    TRY(exchange_respond(exchange, &(struct http_head){.status = 304}, SLICE(""), SLICE("")));
    return FILTER_ANSWERED;
}

FIBER_TEST(a_filter_that_answers_ends_the_request_but_not_the_response_hooks)
{
    TEST_SITE(site, "routes: {respond: 204}");
    assert_string_equal(ask_with_first(&site, answer_itself), "304\n\n");
    assert_string_equal(calls.data, "a.request b.response a.response a.finish b.finish ");
}

static int wait_for_ever(struct exchange *exchange)
{
    (void)exchange;
    return fiber_sleep_until(NEVER);
}

FIBER_TEST(a_filter_that_waits_is_under_the_deadline)
{
    TEST_SITE(site, "routes: {respond: 204, deadline: 5ms}");
    assert_contains(ask_with_first(&site, wait_for_ever), "error=deadline");
    assert_string_equal(calls.data, "a.request b.response a.response a.finish b.finish ");
}

static int wait_after_client_left(struct exchange *exchange)
{
    scope_cancel(scope_current(), CANCEL_PEER_LEFT);
    return wait_for_ever(exchange);
}

FIBER_TEST(a_filter_that_waits_ends_when_the_client_leaves)
{
    TEST_SITE(site, "routes: {respond: 204}");
    assert_string_equal(ask_with_first(&site, wait_after_client_left), "");
    assert_int_equal(site.exchange.outcome.failure, FAILURE_CLIENT_CLOSED);
    assert_string_equal(calls.data, "a.request a.finish b.finish ");
}

/* Holds the body back until a flush or the end, and then passes it on behind its name. */
struct holding_writer {
    struct body_writer writer;
    const char *name;
    struct text held;
};

static int hold(struct body_writer *writer, struct slice piece)
{
    struct holding_writer *own = (struct holding_writer *)writer;
    text_format(&own->held, "%s%.*s", own->held.size ? "" : own->name, SLICE_FORMAT(piece));
    return 0;
}

static int pass_held(struct body_writer *writer)
{
    struct holding_writer *own = (struct holding_writer *)writer;
    int result = body_writer_pass(writer, text_slice(&own->held));
    own->held.size = 0;
    return result;
}

static int flush_held(struct body_writer *writer)
{
    TRY(pass_held(writer));
    return body_writer_pass_flush(writer);
}

static int end_held(struct body_writer *writer, const struct http_fields *trailers)
{
    TRY(pass_held(writer));
    return body_writer_pass_end(writer, trailers);
}

static int release_held(struct cleanup *cleanup)
{
    struct holding_writer *own = CONTAINER_OF(cleanup, struct holding_writer, writer.cleanup);
    text_format(&calls, "%sreleased ", own->name);
    text_release(&own->held);
    return 0;
}

static int push_holding_writer(const struct filter *filter, struct exchange *exchange,
                               struct http_head *response)
{
    struct holding_writer *own = arena_array(exchange->arena, 1, sizeof *own);
    own->writer = (struct body_writer){hold, flush_held, end_held, .cleanup.run = release_held};
    own->name = ((const struct named_filter *)filter)->name;
    response->has_length = false;
    return exchange_push_writer(exchange, &own->writer);
}

/* Returns the body that was written. */
static const char *ask_through_writers(struct test_site *site, const char *request)
{
    struct named_filter first = {{.on_response = push_holding_writer}, "a:", NULL},
                        second = {{.on_response = push_holding_writer}, "b:", NULL};
    return strstr(ask_through(site, &first.filter, &second.filter, request), "\n\n") + 2;
}

FIBER_TEST(the_first_filters_writer_is_nearest_the_client)
{
    TEST_SITE(site, "routes: {respond: {body: text}}");
    assert_string_equal(ask_through_writers(&site, "GET /"), "a:b:text|.");
    assert_int_equal(site.exchange.outcome.sent_size, strlen("a:b:text"));
    assert_string_equal(calls.data, "a:released b:released ");
}

FIBER_TEST(writers_are_flushed_before_the_handler_waits)
{
    TEST_SITE(site, "routes: {origin: true}");
    assert_string_equal(ask_through_writers(&site, "GET /?size=4&chunks=2&interval=1ms"),
                        "a:b:01|a:b:23|.");
}

FIBER_TEST(writers_see_no_body_of_a_response_that_has_none)
{
    TEST_SITE(site, "routes: {origin: true}");
    assert_string_equal(ask_through_writers(&site, "HEAD /"), "");
    assert_string_equal(ask_through_writers(&site, "GET /?status=304"), "");
    assert_string_equal(calls.data, "a:released b:released ");
}

FIBER_TEST(a_body_that_is_cut_short_is_not_ended_and_its_writers_are_released)
{
    TEST_SITE(site, "routes: {origin: true, deadline: 5ms}");
    assert_string_equal(ask_through_writers(&site, "GET /?size=4&chunks=2&interval=1h"), "a:b:01|");
    assert_string_equal(calls.data, "a:released b:released ");
}

FIBER_TEST(an_error_of_wefts_own_passes_through_writers_too)
{
    TEST_SITE(site, "routes: {origin: true, deadline: 5ms}");
    assert_contains(ask_through_writers(&site, "GET /?fault=hang"), "a:b:504 Gateway Timeout\n");
    assert_string_equal(calls.data, "a:released b:released ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(responses_meet_the_filters_in_reverse),
        cmocka_unit_test(a_filter_that_answers_ends_the_request_but_not_the_response_hooks),
        cmocka_unit_test(a_filter_that_waits_is_under_the_deadline),
        cmocka_unit_test(a_filter_that_waits_ends_when_the_client_leaves),
        cmocka_unit_test(the_first_filters_writer_is_nearest_the_client),
        cmocka_unit_test(writers_are_flushed_before_the_handler_waits),
        cmocka_unit_test(writers_see_no_body_of_a_response_that_has_none),
        cmocka_unit_test(a_body_that_is_cut_short_is_not_ended_and_its_writers_are_released),
        cmocka_unit_test(an_error_of_wefts_own_passes_through_writers_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
