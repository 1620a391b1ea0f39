#include "tests/unit/support/test_site.h"

/* A request with these headers, from the trusted proxy 10.0.0.1. */
static void assert_forwarding(const char *headers, const char *expected)
{
    TEST_SITE(site, "trusted_proxies: 10.0.0.0/8\n"
                    "routes: {respond: {body: '<${client.ip} ${request.scheme}>'}}");
    site.peer = "10.0.0.1";
    TEXT(request);
    text_format(&request, "GET /\n%s", headers);
    assert_contains(test_site_ask(&site, request.data), expected);
}

FIBER_TEST(the_client_is_the_rightmost_hop_that_is_not_trusted)
{
#define FOR "X-Forwarded-For: "
    static const char *const cases[][2] = {
        {"", "<10.0.0.1 "},
        {FOR "192.0.2.1, 192.0.2.2,10.0.0.2", "<192.0.2.2 "},
        {FOR "192.0.2.1\n" FOR "192.0.2.2, 10.0.0.3\n" FOR "\n" FOR "10.0.0.2, ,", "<192.0.2.2 "},
        {FOR "10.0.0.3, 10.0.0.2", "<10.0.0.3 "},
        {FOR "192.0.2.1, unknown, 10.0.0.2", "<10.0.0.2 "},
        {FOR "192.0.2.1:4000, ::ffff:10.0.0.2", "<192.0.2.1 "},
        {FOR "[2001:DB8::1]:4000", "<2001:db8::1 "},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_forwarding(cases[i][0], cases[i][1]);
}

FIBER_TEST(the_first_scheme_tells_whether_the_client_is_secure)
{
    assert_forwarding("X-Forwarded-Proto: HTTPS, http", " https>");
    assert_forwarding("X-Forwarded-Proto: http, https", " http>");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_client_is_the_rightmost_hop_that_is_not_trusted),
        cmocka_unit_test(the_first_scheme_tells_whether_the_client_is_secure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
