#include "tests/unit/support/unit.h"

#include "base/clock.h"
#include "server/overload/admission_queue.h"

static struct admission_queue admission;
static struct admission_waiter waiters[64];
static uint64_t now_ns;
static size_t count;

static void begin(unsigned limit, unsigned queue_limit)
{
    admission_init(&admission, limit, queue_limit);
    now_ns = 100 * SECOND;
    count = 0;
}

static struct admission_waiter *apply(uint64_t allowed_ns)
{
    struct admission_waiter *waiter = &waiters[count++];
    *waiter = (struct admission_waiter){.deadline_ns = clock_after(now_ns, allowed_ns)};
    if (!admission_try(&admission, waiter, now_ns))
        admission_enqueue(&admission, waiter, now_ns);
    return waiter;
}

/* Returns whoever is next. */
static struct admission_waiter *answer(struct admission_waiter *waiter, uint64_t after_ns)
{
    now_ns += after_ns;
    admission_report(&admission, waiter, OUTCOME_ANSWERED, now_ns);
    admission_leave(&admission);
    return admission_next(&admission, now_ns);
}

TEST(a_burst_is_served_in_order)
{
    begin(1, 100);
    for (int i = 0; i < 20; i++)
        apply(NEVER);
    for (int i = 0; i < 19; i++)
        assert_ptr_equal(answer(&waiters[i], 50 * MILLISECOND), &waiters[i + 1]);
}

TEST(a_fixed_number_of_patient_clients_is_served_in_order)
{
    begin(1, 100);
    for (int i = 0; i < 10; i++)
        apply(NEVER);
    for (int i = 0; i < 50; i++) {
        assert_ptr_equal(answer(&waiters[i], 50 * MILLISECOND), &waiters[i + 1]);
        apply(NEVER);
    }
}

TEST(under_lasting_overload_the_newest_go_first)
{
    begin(1, 100);
    for (int i = 0; i < 20; i++) {
        now_ns += 10 * MILLISECOND;
        apply(NEVER);
    }
    assert_ptr_equal(answer(&waiters[0], 0), &waiters[19]);
    assert_ptr_equal(answer(&waiters[19], 2 * SECOND), &waiters[1]);
}

TEST(one_that_could_not_finish_in_time_is_refused)
{
    begin(1, 100);
    assert_null(answer(apply(NEVER), 80 * MILLISECOND));
    struct admission_waiter *first = apply(NEVER), *hurried = apply(100 * MILLISECOND),
                            *calm = apply(SECOND);
    assert_int_equal(hurried->give_up_ns, now_ns + 18 * MILLISECOND);
    assert_ptr_equal(answer(first, 80 * MILLISECOND), hurried);
    assert_int_equal(hurried->state, WAITER_REFUSED);
    assert_ptr_equal(admission_next(&admission, now_ns), calm);
    assert_int_equal(calm->state, WAITER_ADMITTED);
}

TEST(a_full_queue_refuses)
{
    begin(1, 2);
    for (int i = 0; i < 3; i++)
        apply(NEVER);
    assert_null(admission_next(&admission, now_ns));
    struct admission_waiter *extra = apply(NEVER);
    assert_ptr_equal(admission_next(&admission, now_ns), extra);
    assert_int_equal(extra->state, WAITER_REFUSED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_burst_is_served_in_order),
        cmocka_unit_test(a_fixed_number_of_patient_clients_is_served_in_order),
        cmocka_unit_test(under_lasting_overload_the_newest_go_first),
        cmocka_unit_test(one_that_could_not_finish_in_time_is_refused),
        cmocka_unit_test(a_full_queue_refuses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
