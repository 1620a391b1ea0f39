#include "tests/unit/support/test_site.h"

static unsigned status_of(struct test_site *site, const char *request)
{
    test_site_ask(site, request);
    return site->exchange.outcome.status;
}

FIBER_TEST(a_rate_limit_counts_each_client_and_says_when_to_return)
{
    TEST_SITE(site, "routes: {respond: 204, rate_limit: 1/h}");
    assert_int_equal(status_of(&site, "GET /"), 204);
    assert_contains(test_site_ask(&site, "GET /"), "Retry-After: 3600\n");
    site.peer = "192.0.2.2";
    assert_int_equal(status_of(&site, "GET /"), 204);
}

FIBER_TEST(all_the_spellings_of_a_host_share_an_allowance)
{
    TEST_SITE(site, "routes: {respond: 204, rate_limit: {rate: 1/h, by: {header: host}}}");
    assert_int_equal(status_of(&site, "GET /\nHost: a.test"), 204);
    assert_int_equal(status_of(&site, "GET /\nHost: A.Test...:8080"), 429);
    assert_int_equal(status_of(&site, "GET /\nHost: b.test"), 204);
}

FIBER_TEST(a_route_keeps_its_state_through_a_reload_unless_it_has_changed)
{
    TEST_SITE(site, "routes: {respond: 204, rate_limit: 1/h}");
    assert_int_equal(status_of(&site, "GET /"), 204);
    test_site_load(&site, "routes: [{match: {path: /new}, respond: 200, rate_limit: 1/h},"
                          " {rate_limit: 1/h, respond: 204}]");
    assert_int_equal(status_of(&site, "GET /"), 429);
    assert_int_equal(status_of(&site, "GET /new"), 200);
    test_site_load(&site, "routes: {respond: 205, rate_limit: 1/h}");
    assert_int_equal(status_of(&site, "GET /"), 205);
}

FIBER_TEST(a_body_past_the_limit_is_refused_unread)
{
    TEST_SITE(site, "routes: {respond: 204, max_body: 4}");
    assert_int_equal(status_of(&site, "POST /\n\nfour"), 204);
    assert_int_equal(status_of(&site, "POST /\n\nfive!"), 413);
    assert_false(site.memory.channel.read_ended);
}

FIBER_TEST(rules_and_rewrites_change_the_handlers_request_and_not_the_original)
{
    TEST_SITE(site,
              "routes: {match: {prefix: /api}, strip_prefix: true, origin: true, headers:"
              " {request: {remove: A, set: {B: new, Host: inner}, add: {C: '${header.a}'}}}}");
    test_site_ask(&site, "GET /api/x?y\nA: 1\nB: old");
    const struct http_head *request = &site.exchange.request, *original = &site.exchange.original;
    assert_slice_equal(request->target, "/x?y");
    assert_slice_equal(request->authority, "inner");
    assert_null(http_fields_find(&request->fields, SLICE("A")).data);
    assert_slice_equal(http_fields_find(&request->fields, SLICE("B")), "new");
    assert_slice_equal(http_fields_find(&request->fields, SLICE("C")), "1");

    assert_slice_equal(original->target, "/api/x?y");
    assert_slice_equal(original->authority, "weft.test");
    assert_int_equal(original->fields.count, 2);
    assert_slice_equal(http_fields_find(&original->fields, SLICE("B")), "old");
}

FIBER_TEST(response_rules_come_last_and_reach_errors)
{
    TEST_SITE(site, "routes: {respond: 200, max_body: 1, server_timing: true, headers:"
                    " {response: {remove: [Server-Timing, X-Request-Id], set: {X-Own: yes}}}}");
    assert_string_equal(test_site_ask(&site, "GET /"), "200\nX-Own: yes\n\n");
    assert_contains(test_site_ask(&site, "POST /\n\nlong"), "X-Own: yes\n\n413 ");
}

FIBER_TEST(a_response_has_the_id_that_came_or_a_new_one)
{
    TEST_SITE(site, "routes: [{match: {path: /origin}, origin: true}, {respond: 204}]");
    assert_contains(test_site_ask(&site, "GET /\nX-Request-Id: abc"), "X-Request-Id: abc\n");
    assert_contains(test_site_ask(&site, "GET /"), "X-Request-Id: ");
    assert_null(strstr(test_site_ask(&site, "GET /origin"), "X-Request-Id"));
}

FIBER_TEST(a_plain_route_has_no_filter_but_that_of_the_id)
{
    TEST_SITE(site, "routes: {respond: 204}");
    assert_int_equal(site.generation->routes->filters.count, 1);
    assert_int_equal(site.generation->routes->request_filters.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rate_limit_counts_each_client_and_says_when_to_return),
        cmocka_unit_test(all_the_spellings_of_a_host_share_an_allowance),
        cmocka_unit_test(a_route_keeps_its_state_through_a_reload_unless_it_has_changed),
        cmocka_unit_test(a_body_past_the_limit_is_refused_unread),
        cmocka_unit_test(rules_and_rewrites_change_the_handlers_request_and_not_the_original),
        cmocka_unit_test(response_rules_come_last_and_reach_errors),
        cmocka_unit_test(a_response_has_the_id_that_came_or_a_new_one),
        cmocka_unit_test(a_plain_route_has_no_filter_but_that_of_the_id),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
