#include "tests/unit/support/unit.h"

#include "http/date.h"

enum { EXAMPLE_S = 784111777, REFUSED = -1 };

static void assert_formats(int64_t time_s, const char *expected)
{
    char text[HTTP_DATE_SIZE + 1] = "";
    http_date_format(time_s, text);
    assert_string_equal(text, expected);
}

TEST(any_time_is_written_at_the_same_width)
{
    assert_formats(EXAMPLE_S, "Sun, 06 Nov 1994 08:49:37 GMT");
    assert_formats(INT64_MIN, "Thu, 01 Jan 1970 00:00:00 GMT");
    assert_formats(INT64_MAX, "Fri, 31 Dec 9999 23:59:59 GMT");
}

static int64_t parsed(bool (*parse)(struct slice, int64_t *), const char *text)
{
    int64_t time_s;
    return parse(slice_of(text), &time_s) ? time_s : REFUSED;
}

TEST(all_three_forms_are_read)
{
    assert_int_equal(parsed(http_date_parse, "Sun, 06 Nov 1994 08:49:37 GMT"), EXAMPLE_S);
    assert_int_equal(parsed(http_date_parse, "Sunday, 06-Nov-94 08:49:37 GMT"), EXAMPLE_S);
    assert_int_equal(parsed(http_date_parse, "Sun Nov  6 08:49:37 1994"), EXAMPLE_S);
    assert_int_equal(parsed(http_date_parse, "Wednesday, 01-Jan-25 00:00:00 GMT"), 1735689600);
    assert_int_equal(parsed(http_date_parse, "Sat, 31 Dec 2016 23:59:60 GMT"), 1483228799);
}

TEST(what_is_not_one_real_date_is_refused)
{
    static const char *const texts[] = {
        "",
        "0",
        "Sun, 06 Nov 1994 08:49:37",
        "Sun, 06 Nov 1994 08:49:37 CET",
        "Sun, 06 Nov 1994 08:49:37 GMTx",
        "Sun, 06 Nov 1994 24:00:00 GMT",
        "Wed, 29 Feb 1995 08:49:37 GMT",
        "Sun, 06 Nov 1994 08:49:37 GMT, Sun, 06 Nov 1994 08:49:37 GMT",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_int_equal(parsed(http_date_parse, texts[i]), REFUSED);
}

TEST(a_cookies_date_may_come_in_any_order)
{
    assert_int_equal(parsed(http_cookie_date_parse, "Sun, 06-Nov-1994 08:49:37 GMT"), EXAMPLE_S);
    assert_int_equal(parsed(http_cookie_date_parse, "8:49:37 november 6 94 +0200"), EXAMPLE_S);
    assert_int_equal(parsed(http_cookie_date_parse, "06 Nov 1994"), REFUSED);
    assert_int_equal(parsed(http_cookie_date_parse, "31 Nov 1994 08:49:37"), REFUSED);
    assert_int_equal(parsed(http_cookie_date_parse, "06 Nov 1600 08:49:37"), REFUSED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_time_is_written_at_the_same_width),
        cmocka_unit_test(all_three_forms_are_read),
        cmocka_unit_test(what_is_not_one_real_date_is_refused),
        cmocka_unit_test(a_cookies_date_may_come_in_any_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
