#include "tests/unit/support/configuration.h"
#include "tests/unit/support/property.h"

#include "server/routing/router.h"

enum { FIRST_LINE = 3, ROUTE_LIMIT = 12 };

static struct server_config *load(const struct text *routes, struct diagnostics *diagnostics)
{
    TEXT(yaml);
    text_format(&yaml, "listeners: [80, 81]\nroutes:\n%s", routes->data);
    struct server_config *config = parse_configuration("f", text_slice(&yaml), diagnostics);
    assert_non_null(config);
    return config;
}

static void add_random_route(struct text *routes, struct random *random)
{
    static const char *const conditions[][8] = {
        {"host: a", "host: b.a", "host: '*.a'", "host: '*.b.a'", "host: [a, '*.a']", "host: '*'"},
        {"path: /a", "path: /a/b", "prefix: /", "prefix: /a", "prefix: /a/", "prefix: /a/b",
         "regex: ^/a", "regex: ^/a/$"},
        {"method: GET", "method: PUT", "method: [GET, PUT]"},
        {"scheme: http", "scheme: https"},
        {"listener: listener-1", "listener: listener-2"},
        {"header: {A: 1}", "header: {a: 2}", "header: {A: {present: true}}",
         "header: {B: 1, a: 1}"},
    };
    text_add(routes, SLICE("- {origin: true, match: {"));
    for (size_t i = 0; i < COUNT_OF(conditions); i++) {
        const char *condition = PICK(random, conditions[i]);
        if (condition && random_below(random, 4))
            text_format(routes, "%s, ", condition);
    }
    text_add(routes, SLICE("}}\n"));
}

static size_t take_digit(size_t *number, size_t base)
{
    size_t digit = *number % base;
    *number /= base;
    return digit;
}

#define TAKE(number, array) slice_of((array)[take_digit(number, COUNT_OF(array))])

/* Routes one of all the requests that those conditions can tell apart. False past the last. */
static bool route_request(const struct router *router, size_t number, bool *is_used)
{
    static const char *const hosts[] = {"a", "b.a", "x.a", "x.b.a", "x"};
    static const char *const paths[] = {"/x", "/a", "/ax", "/a/", "/a/x", "/a/b", "/a/b/x"};
    static const char *const methods[] = {"GET", "PUT", "POST"}, *const values[] = {"", "1", "2",
                                                                                    "3"};
    ARENA(arena, 2048);
    struct http_head request = {.method = TAKE(&number, methods)};
    request.target = TAKE(&number, paths);
    request.authority = TAKE(&number, hosts);
    struct slice value = TAKE(&number, values);
    if (value.size > 0)
        assert_int_equal(http_fields_add(&request.fields, &arena, SLICE("A"), value), 0);
    if (take_digit(&number, 2))
        assert_int_equal(http_fields_add(&request.fields, &arena, SLICE("B"), SLICE("1")), 0);
    struct route_query query = {&request, take_digit(&number, 2), .arena = &arena};
    query.secure = take_digit(&number, 2);

    struct route_choice choice;
    assert_int_equal(router_choose(router, &query, &choice), 0);
    is_used[choice.route] = true;
    return number == 0;
}

PROPERTY(a_route_gets_a_warning_exactly_if_no_request_reaches_it, 300)
{
    TEXT(routes);
    for (uint64_t left = 1 + random_below(random, ROUTE_LIMIT); left > 0; left--)
        add_random_route(&routes, random);
    DIAGNOSTICS(diagnostics);
    struct server_config *config = load(&routes, &diagnostics);
    TEXT(warnings);
    diagnostics_write_warnings(&diagnostics, &warnings);

    struct router router;
    router_init(&router, config, &config->arena);
    bool is_used[ROUTE_LIMIT + 1] = {0};
    for (size_t number = 0; route_request(&router, number, is_used); number++) {
    }
    for (size_t i = 0; i < router.count; i++) {
        TEXT(place);
        text_format(&place, "f:%zu:", FIRST_LINE + i);
        if (is_used[i] == (strstr(warnings.data ?: "", place.data) != NULL))
            fail_msg("route %zu of\n%sgot\n%s", i + 1, routes.data, warnings.data ?: "");
    }
    server_config_free(config);
}

static size_t count_warnings(const struct text *routes)
{
    DIAGNOSTICS(diagnostics);
    server_config_free(load(routes, &diagnostics));
    return diagnostics.warning_count;
}

TEST(regexes_and_odd_requests_raise_no_false_alarm)
{
    const struct {
        const char *earlier, *later;
        bool is_hidden;
    } cases[] = {
        {"regex: '.*'", "prefix: /a", true},
        {"regex: '^/a\\.b/(.*)$'", "prefix: /a.b/c", true},
        {"regex: '\\.php$'", "path: /a.php", true},
        {"regex: '\\.php$'", "regex: '\\.php$', prefix: /a", true},
        {"prefix: /a", "regex: '^/a/[0-9]+'", true},
        {"header: {A: {regex: x}}", "header: {a: {regex: x}, B: 1}", true},
        {"header: {A: {present: false}}", "header: {A: {present: false}}", true},
        {"prefix: [/a, /b]", "path: [/b/c, /a]", true},
        {"prefix: [/a, /b]", "prefix: [/a, /c]", false},
        {"regex: '\\.php$'", "path: [/a.php, /b.php]", true},
        {"regex: '\\.php$'", "path: [/a.php, /b]", false},
        {"query: {a: {present: true}}", "query: {a: 1}, cookie: {b: 1}", true},
        {"query: {a: 1}", "query: {A: 1}", false},
        {"query: {a: 1}", "cookie: {a: 1}", false},
        {"cookie: {a: 1}", "header: {a: 1}", false},
        {"cookie: {a: 1}", "prefix: /", false},
        {"client: [10.0.0.0/8, '::/0', unix]", "client: [10.1.0.0/16, '::1', unix]", true},
        {"client: 10.0.0.0/9", "client: 10.0.0.0/8", false},
        {"client: 10.0.0.0/9", "client: 10.128.0.1", false},
        {"client: '::/0'", "client: 10.0.0.1", false},
        {"client: 0.0.0.0/0", "prefix: /", false},
        {"prefix: /", "client: 10.0.0.1", true},
        {"prefix: /", "method: GET", true},
        {"prefix: /", "method: OPTIONS", false},
        {"regex: '\\.php$'", "prefix: /a.php", false},
        {"regex: '^/a/[0-9]+'", "prefix: /a/", false},
        {"prefix: /a", "regex: '^/a/?b'", false},
        {"prefix: /a", "regex: '^/a/b|/c'", false},
        {"prefix: /a", "regex: '/a/b'", false},
        {"prefix: /a", "regex: '(?i)^/a/b'", false},
        {"regex: '^/a.*', method: GET", "prefix: /a", false},
        {"header: {A: {present: false}}", "header: {A: {present: true}}", false},
        {"header: {A: {regex: x}}", "header: {A: {regex: y}}", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        TEXT(routes);
        text_format(&routes, "- {origin: true, match: {%s}}\n- {origin: true, match: {%s}}\n",
                    cases[i].earlier, cases[i].later);
        if (count_warnings(&routes) != cases[i].is_hidden)
            fail_msg("%s", routes.data);
    }
}

TEST(the_one_repeat_among_ten_thousand_routes_is_found)
{
    const char *forms[][2] = {
        {"host: h", ""}, {"prefix: /p", ""}, {"regex: x", "y"}, {"header: {A: ", "}"}};
    for (size_t form = 0; form < COUNT_OF(forms); form++) {
        TEXT(routes);
        for (int i = 0; i <= 10000; i++)
            text_format(&routes, "- {origin: true, match: {%s%d%s}}\n", forms[form][0],
                        i < 10000 ? i : 7777, forms[form][1]);
        assert_int_equal(count_warnings(&routes), 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        property_test(a_route_gets_a_warning_exactly_if_no_request_reaches_it),
        cmocka_unit_test(regexes_and_odd_requests_raise_no_false_alarm),
        cmocka_unit_test(the_one_repeat_among_ten_thousand_routes_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
