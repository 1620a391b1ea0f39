/* References as servers write them in Location. */
#include "tests/unit/support/unit.h"

#include "base/strings/url_reference.h"

static void assert_resolves(const char *text, const char *expected)
{
    ARENA(arena, 256);
    struct url_reference url;
    assert_int_equal(
        url_reference_resolve(slice_of(text), SLICE("/shop/cart/view?id=1"), &arena, &url), 0);
    assert_slice_equal(
        ARENA_JOIN(&arena, url.scheme, SLICE("|"), url.authority, SLICE("|"), url.target),
        expected);
}

TEST(a_relative_reference_starts_from_the_folder_of_the_base)
{
    assert_resolves("pay", "||/shop/cart/pay");
    assert_resolves("./a:b", "||/shop/cart/a:b");
    assert_resolves("a/b:c?d=http://e", "||/shop/cart/a/b:c?d=http://e");
    assert_resolves(".", "||/shop/cart/");
    assert_resolves("..", "||/shop/");
    assert_resolves("../../../../x", "||/x");
    assert_resolves("a/./b/../c/..d", "||/shop/cart/a/c/..d");
    assert_resolves("/a//../b//", "||/a/b//");
}

TEST(a_reference_with_no_path_keeps_that_of_the_base)
{
    assert_resolves("", "||/shop/cart/view?id=1");
    assert_resolves("#top", "||/shop/cart/view?id=1");
    assert_resolves("?", "||/shop/cart/view?");
    assert_resolves("?to=../x#y?z", "||/shop/cart/view?to=../x");
}

TEST(a_reference_may_name_a_scheme_and_a_host)
{
    assert_resolves("HTTPS://Other:8443", "HTTPS|Other:8443|/");
    assert_resolves("//other?a", "|other|/?a");
    assert_resolves("http://[::1]/a/../b", "http|[::1]|/b");
    assert_resolves("http:pay", "http||/shop/cart/pay");
}

TEST(the_target_is_fit_for_a_request_line)
{
    assert_resolves("/a b/\xc3\xa9%20?\t", "||/a%20b/%C3%A9%20?%09");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_relative_reference_starts_from_the_folder_of_the_base),
        cmocka_unit_test(a_reference_with_no_path_keeps_that_of_the_base),
        cmocka_unit_test(a_reference_may_name_a_scheme_and_a_host),
        cmocka_unit_test(the_target_is_fit_for_a_request_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
