#include "tests/unit/support/unit.h"

#include "base/clock.h"
#include "base/error.h"
#include "http/deadline.h"

static uint64_t timeout_in(const char *name, const char *value)
{
    ARENA(arena, 1024);
    struct http_fields fields = {0};
    assert_int_equal(http_fields_add(&fields, &arena, slice_of(name), slice_of(value)), 0);
    return http_timeout_of(&fields);
}

TEST(each_field_has_its_own_units)
{
    assert_int_equal(timeout_in("x-timeout-ms", "250"), 250 * MILLISECOND);
    assert_int_equal(timeout_in("X-Timeout-Ms", "0"), 0);
    assert_int_equal(timeout_in("X-Envoy-Expected-Rq-Timeout-Ms", "7"), 7 * MILLISECOND);
    assert_int_equal(timeout_in("x-envoy-expected-rq-timeout-ms", "0"), NEVER);
    assert_int_equal(timeout_in("grpc-timeout", "2M"), 120 * SECOND);
    assert_int_equal(timeout_in("grpc-timeout", "15u"), 15 * MICROSECOND);
}

TEST(what_is_not_a_number_in_range_is_ignored)
{
    const char *values[] = {"", "-5", "1.5", "5s", "99999999999999999999", "18446744073710"};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        assert_int_equal(timeout_in("x-timeout-ms", values[i]), NEVER);
        assert_int_equal(timeout_in("grpc-timeout", values[i]), NEVER);
    }
    assert_int_equal(timeout_in("grpc-timeout", "123456789m"), NEVER);
}

TEST(the_time_left_replaces_what_came)
{
    ARENA(arena, 1024);
    struct http_fields fields = {0};
    assert_int_equal(http_fields_add(&fields, &arena, SLICE("grpc-timeout"), SLICE("99H")), 0);
    assert_int_equal(http_timeout_set(&fields, &arena, 1999 * MICROSECOND), 0);
    assert_slice_equal(http_fields_get(&fields, HTTP_TIMEOUT_MS), "1");
    assert_slice_equal(http_fields_get(&fields, HTTP_GRPC_TIMEOUT), "1m");
    assert_int_equal(http_timeout_set(&fields, &arena, 200000 * SECOND), 0);
    assert_slice_equal(http_fields_get(&fields, HTTP_GRPC_TIMEOUT), "200000S");
    assert_int_equal(fields.count, 2);
    assert_int_equal(http_timeout_set(&fields, &arena, 999 * MICROSECOND), -ETIMEDOUT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_field_has_its_own_units),
        cmocka_unit_test(what_is_not_a_number_in_range_is_ignored),
        cmocka_unit_test(the_time_left_replaces_what_came),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
