#include "tests/unit/support/unit.h"

#include "base/clock.h"
#include "server/origin/query.h"

static struct random random = {1};
static struct origin_query query;
static struct problem problem;

static int parse(const char *text)
{
    return origin_query_parse(&query, slice_of(text), &random, &problem);
}

TEST(known_keys_are_read_and_others_ignored)
{
    assert_int_equal(parse("n=1&size=2KiB&&delay=1.5ms&status=503&fault=hang&x"), 0);
    assert_int_equal(query.size, 2048);
    assert_int_equal(query.delay_ns, 1500 * MICROSECOND);
    assert_int_equal(query.status, 503);
    assert_int_equal(query.fault, FAULT_HANG);
}

TEST(values_are_drawn_by_their_shares)
{
    unsigned slow = 0, failed = 0;
    for (int i = 0; i < 10000; i++) {
        assert_int_equal(parse("delay=1ms%3A95%2C200ms:5&status=500:20"), 0);
        assert_true(query.delay_ns == MILLISECOND || query.delay_ns == 200 * MILLISECOND);
        slow += query.delay_ns > MILLISECOND;
        failed += query.status == 500;
    }
    assert_in_range(slow, 400, 600);
    assert_in_range(failed, 1800, 2200);
}

TEST(a_bad_value_is_refused_even_if_it_is_not_drawn)
{
    const char *cases[] = {"delay=1ms:100,soon:0", "size=", "status=99", "fault=x",
                           "spin=1ms:60,2ms:60"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(parse(cases[i]), -EINVAL);
        assert_memory_equal(problem.text, cases[i], strcspn(cases[i], "="));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_keys_are_read_and_others_ignored),
        cmocka_unit_test(values_are_drawn_by_their_shares),
        cmocka_unit_test(a_bad_value_is_refused_even_if_it_is_not_drawn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
