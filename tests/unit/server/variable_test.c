#include "tests/unit/support/configuration.h"
#include "tests/unit/support/test_site.h"

#include <stdlib.h>

static void assert_renders(const char *route_keys, const char *body, const char *request,
                           const char *expected)
{
    TEXT(yaml);
    text_format(&yaml, "routes: {respond: {body: '<%s>', %s}", body, route_keys);
    TEST_SITE(site, yaml.data);
    TEXT(whole);
    text_format(&whole, "\n\n<%s>|.", expected);
    assert_contains(test_site_ask(&site, request), whole.data);
}

FIBER_TEST(each_variable_has_its_value)
{
    static const char *const cases[][2] = {
        {"${client.ip}", "192.0.2.1"},
        {"${request.method} ${request.scheme} ${request.protocol}", "PUT http HTTP/1.1"},
        {"${request.host} ${request.authority} ${header.host}", "a.test A.test.:81 A.test.:81"},
        {"${request.path} ${request.query}", "/a%20b q=1+%32&q=3"},
        {"${request.target}", "/a%20b?q=1+%32&q=3"},
        {"${request.id}", "abc"},
        {"${header.x-twice}", "first"},
        {"${cookie.b}${query.q}", "21 2"},
        {"${header.none}${cookie.none}${query.none}${tls.version}${header.X-Real-IP}", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_renders(
            "}", cases[i][0],
            "PUT /a%20b?q=1+%32&q=3\nHost: A.test.:81\nX-Request-Id: abc\nX-Twice: first\n"
            "X-Twice: second\nCookie: a=1; b=2\nX-Real-IP: 10.9.9.9",
            cases[i][1]);
}

FIBER_TEST(groups_come_from_the_normal_form_of_the_path)
{
    assert_renders("}, match: {regex: '^/u/([^/]+)(/x)?/(?<tab>.+)'}",
                   "${match.1},${match.2},${match.tab},${match.0}", "GET /u/./a%20b//c%2Fd?e",
                   "a b,,c%2Fd,/u/a b/c%2Fd");
}

FIBER_TEST(what_is_escaped_or_comes_from_the_environment_is_no_variable)
{
    setenv("WEFT_TEST_TEXT", "${client.ip}$", 1);
    assert_renders("}", "$${client.ip} ${WEFT_TEST_TEXT}${client.ip}", "GET /",
                   "${client.ip} ${client.ip}$192.0.2.1");
}

FIBER_TEST(a_value_stays_text_in_a_header_a_page_and_json)
{
    const char *request = "GET /?q=+%3Cb%3E%22%0D%0ASet-Cookie:+a";
    assert_renders("headers: {Content-Type: Text/HTML}}", "${query.q}", "GET /?q=%3Cb%3E",
                   "&#x3C;b&#x3E;");
    assert_renders("headers: {Content-Type: application/json}}", "${query.q}", "GET /?q=%22%0A",
                   "\\\"\\n");
    TEST_SITE(site, "routes: {respond: {headers: {X-Echo: '${query.q}'}}}");
    assert_contains(test_site_ask(&site, request), "X-Echo: <b>\"%0D%0ASet-Cookie: a\n");
}

FIBER_TEST(a_host_that_is_made_of_variables_must_be_one)
{
    TEST_SITE(site, "routes: {origin: true, headers: {request: {set: {Host: '${query.h}.test'}}}}");
    assert_contains(test_site_ask(&site, "GET /?h=a"), "200\n");
    assert_contains(test_site_ask(&site, "GET /?h=a/b"), "400\n");
}

TEST(a_variable_that_cannot_work_is_refused_with_the_reason)
{
    static const char *const cases[][2] = {
        {"respond: {body: '${client.pi}'}", "did you mean ${client.ip}?"},
        {"respond: {body: '${headers.X-A}'}", "did you mean ${header.X-A}?"},
        {"respond: {body: '${header.}'}", "needs a name after the dot"},
        {"respond: {body: '${query.a:-b}'}", "takes no default"},
        {"respond: {body: '${match.1}'}", "needs a regex"},
        {"respond: {body: '${match.2}'}, match: {regex: (a)}", "has no group 2"},
        {"respond: 200, headers: {response: {add: {A: '${match.b}'}}}, match: {regex: a}",
         "has no group b"},
        {"respond: 200, name: '${request.host}'", "which this key does not take"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        TEXT(yaml);
        text_format(&yaml, "listeners: 8080\nroutes: {%s}", cases[i][0]);
        DIAGNOSTICS(diagnostics);
        assert_null(parse_configuration("t.yaml", text_slice(&yaml), &diagnostics));
        assert_contains(diagnostics_newest_error(&diagnostics), cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_variable_has_its_value),
        cmocka_unit_test(groups_come_from_the_normal_form_of_the_path),
        cmocka_unit_test(what_is_escaped_or_comes_from_the_environment_is_no_variable),
        cmocka_unit_test(a_value_stays_text_in_a_header_a_page_and_json),
        cmocka_unit_test(a_host_that_is_made_of_variables_must_be_one),
        cmocka_unit_test(a_variable_that_cannot_work_is_refused_with_the_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
