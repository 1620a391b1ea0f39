#include "tests/unit/support/unit.h"

#include "base/clock.h"
#include "config/value/units.h"
#include "config/value/url.h"

typedef int quantity_parser(struct slice text, uint64_t *value, struct problem *problem);

static uint64_t parsed(quantity_parser *parse, const char *text)
{
    uint64_t value = 0;
    struct problem problem;
    if (parse(slice_of(text), &value, &problem) < 0)
        fail_msg("%s", problem.text);
    return value;
}

static void assert_refused(int result, const struct problem *problem, const char *reason)
{
    assert_int_equal(result, -EINVAL);
    if (!strstr(problem->text, reason))
        fail_msg("\"%s\" does not say \"%s\"", problem->text, reason);
}

TEST(quantities_are_exact)
{
    assert_int_equal(parsed(duration_parse, "250us"), 250 * MICROSECOND);
    assert_int_equal(parsed(duration_parse, "0.29s"), 290 * MILLISECOND);
    assert_int_equal(parsed(duration_parse, "1h2m3s"), 3723 * SECOND);
    assert_int_equal(parsed(duration_parse, "0"), 0);
    assert_int_equal(parsed(seconds_parse, "1.5"), 1500 * MILLISECOND);
    assert_int_equal(parsed(seconds_parse, "2m"), 120 * SECOND);
    assert_int_equal(parsed(size_parse, "64KiB"), 65536);
    assert_int_equal(parsed(size_parse, "1.5mb"), 1500000);
    assert_int_equal(parsed(size_parse, "5GiB"), UINT64_C(5) << 30);
    assert_int_equal(parsed(count_parse, "1.5k"), 1500);
    assert_int_equal(parsed(count_parse, "18446744073709551614"), UINT64_MAX - 1);
}

TEST(bad_quantities_are_refused_with_the_reason)
{
    static const struct {
        quantity_parser *parse;
        const char *text, *reason;
    } cases[] = {
        {duration_parse, "10", "needs a unit"},
        {duration_parse, "", "not a duration"},
        {duration_parse, "1m30", "not a duration"},
        {duration_parse, "-1s", "negative"},
        {duration_parse, "0.1ns", "too small"},
        {duration_parse, "5124096h", "too large"},
        {duration_parse, "5124095h5124095h", "too large"},
        {seconds_parse, "18446744074", "too large"},
        {size_parse, "64k", "not a size"},
        {size_parse, "16777216TiB", "too large"},
        {count_parse, "1.5", "whole"},
        {count_parse, "1e3", "not a number"},
        {count_parse, "99999999999999999999", "too large"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t value;
        struct problem problem;
        assert_refused(cases[i].parse(slice_of(cases[i].text), &value, &problem), &problem,
                       cases[i].reason);
    }
}

TEST(quantities_are_printed_in_the_largest_unit_that_fits)
{
    assert_string_equal(duration_format(1500 * MILLISECOND).text, "1.5s");
    assert_string_equal(duration_format(100 * MICROSECOND).text, "100us");
    assert_string_equal(duration_format(0).text, "0s");
    assert_string_equal(duration_format(NEVER).text, "none");
    assert_string_equal(size_format(65536).text, "64KiB");
    assert_string_equal(size_format(0).text, "0B");
    assert_string_equal(count_format(12346).text, "12.35k");
}

static struct location listen_on(const char *text)
{
    struct location location;
    struct problem problem;
    if (location_parse_listen(slice_of(text), &location, &problem) < 0)
        fail_msg("%s", problem.text);
    return location;
}

TEST(listen_addresses_are_typed_and_canonical)
{
    static const struct {
        const char *text, *canonical;
        enum host_kind kind;
    } cases[] = {
        {"8080", "127.0.0.1:8080", HOST_IPV4},
        {":8080", ":8080", HOST_ANY},
        {"[0:0::1]:80", "[::1]:80", HOST_IPV6},
        {"LocalHost:80", "localhost:80", HOST_LOCALHOST},
        {"App.example:0", "app.example:0", HOST_NAME},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct location location = listen_on(cases[i].text);
        assert_int_equal(location.kind, cases[i].kind);
        assert_string_equal(location_format(&location).text, cases[i].canonical);
    }
}

TEST(bad_addresses_are_refused_with_the_reason)
{
    static const char *const cases[][2] = {
        {"", "no port"},          {"host", "no port"},       {"[::1]", "no port"},
        {"::1:80", "[::1]:8080"}, {"[::1:80", "bracket"},    {"[zz]:80", "IPv6"},
        {"1.2.3.256:80", "IPv4"}, {"65536", "not a port"},   {"a b:80", "host name"},
        {"a..b:80", "host name"}, {"http://a:80", "scheme"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct location location;
        struct problem problem;
        assert_refused(location_parse_listen(slice_of(cases[i][0]), &location, &problem), &problem,
                       cases[i][1]);
    }
}

static bool overlap(const char *a, const char *b)
{
    struct location first = listen_on(a), second = listen_on(b);
    return location_overlaps(&first, &second);
}

TEST(wildcards_overlap_what_they_cover)
{
    assert_true(overlap("80", ":80"));
    assert_true(overlap("0.0.0.0:80", "localhost:80"));
    assert_true(overlap("[::1]:80", "localhost:80"));
    assert_false(overlap("0.0.0.0:80", "[::]:80"));
    assert_false(overlap("127.0.0.2:80", "localhost:80"));
    assert_false(overlap(":80", ":81"));
    assert_false(overlap("0", "0"));
}

TEST(urls_give_a_host_header_and_a_target)
{
    static const struct {
        const char *text, *authority, *target;
        unsigned port;
    } cases[] = {
        {"HTTPS://Example.com", "example.com", "/", 443},
        {"http://[::1]:80?a=b#c", "[::1]", "/?a=b", 80},
        {"https://a:80/x y/é%2f", "a:80", "/x%20y/%C3%A9%2f", 80},
        {"localhost:8080/?to=http://b@c", "localhost:8080", "/?to=http://b@c", 8080},
    };
    ARENA(arena, 256);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct url url;
        struct problem problem;
        assert_int_equal(url_parse(slice_of(cases[i].text), &arena, &url, &problem), 0);
        assert_string_equal(url.authority, cases[i].authority);
        assert_string_equal(url.target, cases[i].target);
        assert_int_equal(url.location.port, cases[i].port);
    }
}

TEST(bad_servers_are_refused_with_the_reason)
{
    static const char *const cases[][2] = {
        {"ftp://a", "http or https"},
        {"http://", "no host"},
        {"http://u:p@a", "password"},
        {"http://a/\r\n", "control"},
        {"http://a/b", "has a path"},
        {"app", "no port"},
        {"0", "port 0"},
    };
    ARENA(arena, 256);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct url url;
        struct problem problem;
        assert_refused(url_parse_server(slice_of(cases[i][0]), &arena, &url, &problem), &problem,
                       cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quantities_are_exact),
        cmocka_unit_test(bad_quantities_are_refused_with_the_reason),
        cmocka_unit_test(quantities_are_printed_in_the_largest_unit_that_fits),
        cmocka_unit_test(listen_addresses_are_typed_and_canonical),
        cmocka_unit_test(bad_addresses_are_refused_with_the_reason),
        cmocka_unit_test(wildcards_overlap_what_they_cover),
        cmocka_unit_test(urls_give_a_host_header_and_a_target),
        cmocka_unit_test(bad_servers_are_refused_with_the_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
