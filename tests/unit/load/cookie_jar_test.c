/* Which hosts get a cookie, and what a full jar gives up. */
#include "tests/unit/support/unit.h"

#include "load/template/cookie_jar.h"

#include <stdio.h>

static struct cookie_jar jar;

static struct cookie_url url_of(const char *authority)
{
    return (struct cookie_url){slice_of(authority), SLICE("/"), .is_https = true};
}

static void take(const char *authority, const char *set_cookie, double now_s)
{
    struct cookie_url url = url_of(authority);
    assert_int_equal(cookie_jar_take(&jar, slice_of(set_cookie), &url, now_s), 0);
}

static void assert_sends(struct cookie_url url, const char *expected)
{
    ARENA(arena, 256);
    struct slice value = {0};
    assert_int_equal(cookie_jar_write(&jar, &url, 0, &arena, &value), 0);
    assert_slice_equal(value, expected);
}

TEST(a_cookie_goes_to_its_host_or_its_domain)
{
    static const struct {
        const char *from, *cookie, *to;
        bool is_sent;
    } cases[] = {
        {"example.com:81", "a=1", "EXAMPLE.com:82", true},
        {"example.com", "a=1", "www.example.com", false},
        {"sso.example.com", "a=1; Domain=.Example.com", "shop.example.com", true},
        {"sso.example.com", "a=1; Domain=example.com", "example.com", true},
        {"sso.example.com", "a=1; Domain=example.com", "badexample.com", false},
        {"sso.example.com", "a=1; Domain=shop.example.com", "shop.example.com", false},
        {"sso.example.com", "a=1; Domain=other.com", "sso.example.com", false},
        {"sso.example.com", "a=1; Domain=", "sso.example.com", true},
        {"a.co.uk", "a=1; Domain=CO.uk", "a.co.uk", false},
        {"localhost", "a=1; Domain=localhost", "localhost", true},
        {"localhost", "a=1; Domain=localhost", "a.localhost", false},
        {"127.0.0.1", "a=1; Domain=127.0.0.1", "127.0.0.1:80", true},
        {"127.0.0.1", "a=1; Domain=0.0.1", "127.0.0.1", false},
        {"[::1]:80", "a=1", "[::1]", true},
        {"[::1]:80", "a=1", "[::2]:80", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        take(cases[i].from, cases[i].cookie, 0);
        assert_sends(url_of(cases[i].to), cases[i].is_sent ? "a=1" : "");
        cookie_jar_release(&jar);
    }
}

TEST(a_secure_cookie_needs_https)
{
    take("site", "a=1; secure", 0);
    take("site", "b=2", 0);
    assert_sends(url_of("site"), "a=1; b=2");
    assert_sends((struct cookie_url){SLICE("site"), SLICE("/"), false}, "b=2");
    cookie_jar_release(&jar);
}

TEST(one_site_cannot_push_out_the_cookies_of_another)
{
    take("sso", "session=1", 0);
    take("brief", "a=1; Max-Age=1", 0);
    for (int i = 0; i < 3 * COOKIE_LIMIT; i++) {
        char cookie[64];
        (void)snprintf(cookie, sizeof cookie, "c%d=1; Path=%s", i,
                       i == 3 * COOKIE_LIMIT - 1 ? "/" : "/a");
        take("shop", cookie, 2);
    }
    assert_int_equal(jar.count, COOKIE_LIMIT);
    assert_sends(url_of("sso"), "session=1");
    assert_sends(url_of("brief"), "");
    assert_sends(url_of("shop"), "c383=1");
    cookie_jar_release(&jar);
}

TEST(a_copy_outlives_its_original)
{
    take("site", "a=1", 0);
    take("site", "b=2", 0);
    struct cookie_jar original = jar;
    jar = (struct cookie_jar){0};
    assert_int_equal(cookie_jar_copy(&jar, &original), 0);
    cookie_jar_release(&original);
    take("site", "a=3", 0);
    assert_sends(url_of("site"), "a=3; b=2");
    cookie_jar_release(&jar);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cookie_goes_to_its_host_or_its_domain),
        cmocka_unit_test(a_secure_cookie_needs_https),
        cmocka_unit_test(one_site_cannot_push_out_the_cookies_of_another),
        cmocka_unit_test(a_copy_outlives_its_original),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
