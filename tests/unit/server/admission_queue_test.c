#include "tests/unit/support/unit.h"

#include "base/clock.h"
#include "server/overload/admission_queue.h"

static struct admission_queue admission;
static struct admission_waiter waiters[40000];
static uint64_t now_ns;
static size_t count;

static void begin(unsigned limit, unsigned queue_limit)
{
    admission_destroy(&admission);
    admission_init(&admission, limit, queue_limit);
    now_ns = 100 * SECOND;
    count = 0;
}

static struct admission_waiter *apply_as(enum route_priority priority, uint64_t tenant,
                                         uint64_t allowed_ns)
{
    struct admission_waiter *waiter = &waiters[count++];
    *waiter = (struct admission_waiter){.deadline_ns = clock_after(now_ns, allowed_ns),
                                        .tenant_id = tenant,
                                        .account.priority = priority};
    if (!admission_try(&admission, waiter, now_ns))
        admission_enqueue(&admission, waiter, now_ns);
    return waiter;
}

static struct admission_waiter *apply(uint64_t allowed_ns)
{
    return apply_as(PRIORITY_NORMAL, 0, allowed_ns);
}

static struct admission_waiter *apply_for(uint64_t tenant)
{
    return apply_as(PRIORITY_NORMAL, tenant, NEVER);
}

/* Returns whoever is next. */
static struct admission_waiter *answer(struct admission_waiter *waiter, uint64_t after_ns)
{
    now_ns += after_ns;
    admission_report(&admission, waiter, OUTCOME_ANSWERED, now_ns);
    admission_leave(&admission, waiter->account, now_ns - waiter->admitted_ns);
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

TEST(higher_priorities_go_first_and_are_evicted_last)
{
    begin(1, 3);
    struct admission_waiter *first = apply(NEVER), *low = apply_as(PRIORITY_LOW, 0, NEVER);
    struct admission_waiter *normal = apply(NEVER), *other = apply(NEVER);
    struct admission_waiter *high = apply_as(PRIORITY_HIGH, 0, NEVER);
    assert_ptr_equal(admission_next(&admission, now_ns), low);
    struct admission_waiter *later = apply_as(PRIORITY_HIGH, 0, NEVER);
    assert_ptr_equal(admission_next(&admission, now_ns), other);
    assert_int_equal(other->state, WAITER_REFUSED);
    assert_ptr_equal(answer(first, MILLISECOND), high);
    assert_ptr_equal(answer(high, MILLISECOND), later);
    assert_ptr_equal(answer(later, MILLISECOND), normal);
}

TEST(an_overload_of_one_priority_leaves_another_in_order)
{
    begin(1, 100);
    for (int i = 0; i < 20; i++) {
        now_ns += 10 * MILLISECOND;
        apply(NEVER);
    }
    struct admission_waiter *older = apply_as(PRIORITY_HIGH, 0, NEVER);
    apply_as(PRIORITY_HIGH, 0, NEVER);
    assert_ptr_equal(answer(&waiters[0], 0), older);
}

/* After this, tenants 1 to `tenants` are no newcomers. */
static void introduce(uint64_t tenants)
{
    for (uint64_t tenant = 1; tenant <= tenants; tenant++)
        assert_null(answer(apply_for(tenant), MILLISECOND));
}

TEST(a_full_queue_evicts_from_the_tenant_with_the_most_waiters)
{
    begin(1, 4);
    introduce(3);
    for (int i = 0; i < 5; i++)
        apply_for(2);
    for (uint64_t tenant = 1; tenant <= 3; tenant += 2) {
        apply_for(tenant);
        struct admission_waiter *evicted = admission_next(&admission, now_ns);
        assert_int_equal(evicted->tenant_id, 2);
        assert_int_equal(evicted->state, WAITER_REFUSED);
    }
}

TEST(a_tenant_that_holds_slots_yields_before_it_has_given_any_back)
{
    begin(3, 100);
    introduce(2);
    apply_for(1);
    apply_for(1);
    struct admission_waiter *running = apply_for(2);
    apply_for(1);
    struct admission_waiter *next = apply_for(2);
    assert_ptr_equal(answer(running, SECOND), next);
}

TEST(tenants_get_equal_time_whatever_their_requests_cost)
{
    for (uint64_t tenants = 2; tenants <= 50; tenants *= 5) {
        begin(1, 1000);
        introduce(tenants);
        struct admission_waiter *running = apply_for(1);
        for (uint64_t tenant = 1; tenant <= tenants; tenant++)
            apply_for(tenant);
        uint64_t held_ns[51] = {0}, began_ns = now_ns;
        for (int i = 0; i < 20000; i++) {
            uint64_t tenant = running->tenant_id, cost_ns = (tenant % 2 ? 10 : 1) * MILLISECOND;
            held_ns[tenant] += cost_ns;
            running = answer(running, cost_ns);
            apply_for(running->tenant_id);
        }
        uint64_t share_ns = (now_ns - began_ns) / tenants;
        for (uint64_t tenant = 1; tenant <= tenants; tenant++)
            assert_in_range(held_ns[tenant], share_ns * 9 / 10, share_ns * 11 / 10);
    }
}

TEST(a_flood_of_one_off_tenants_gets_one_share_and_displaces_nobody)
{
    begin(1, 100);
    introduce(1);
    struct admission_waiter *running = apply_for(1);
    apply_for(1);
    uint64_t stranger = 2;
    unsigned served = 0;
    for (int i = 0; i < 1000; i++) {
        for (int j = 0; j < 30; j++) {
            apply_for(stranger++);
            struct admission_waiter *evicted = admission_next(&admission, now_ns);
            assert_true(!evicted || evicted->tenant_id != 1);
        }
        running = answer(running, MILLISECOND);
        if (running->tenant_id == 1) {
            served++;
            apply_for(1);
        }
    }
    assert_true(stranger > 3ULL * FAIR_QUEUE_TENANTS);
    assert_in_range(served, 490, 510);
}

TEST(more_tenants_than_the_table_holds_are_all_served)
{
    begin(1, 100000);
    struct admission_waiter *running = apply(NEVER);
    for (uint64_t i = 0; i < 4ULL * FAIR_QUEUE_TENANTS; i++)
        apply_for(1 + i / 2);
    for (size_t i = 1; i < count; i += 3)
        admission_withdraw(&admission, &waiters[i], now_ns);
    while (running)
        running = answer(running, MILLISECOND);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(waiters[i].state, i % 3 == 1 ? WAITER_REFUSED : WAITER_ADMITTED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_burst_is_served_in_order),
        cmocka_unit_test(a_fixed_number_of_patient_clients_is_served_in_order),
        cmocka_unit_test(under_lasting_overload_the_newest_go_first),
        cmocka_unit_test(one_that_could_not_finish_in_time_is_refused),
        cmocka_unit_test(a_full_queue_refuses),
        cmocka_unit_test(higher_priorities_go_first_and_are_evicted_last),
        cmocka_unit_test(an_overload_of_one_priority_leaves_another_in_order),
        cmocka_unit_test(a_full_queue_evicts_from_the_tenant_with_the_most_waiters),
        cmocka_unit_test(a_tenant_that_holds_slots_yields_before_it_has_given_any_back),
        cmocka_unit_test(tenants_get_equal_time_whatever_their_requests_cost),
        cmocka_unit_test(a_flood_of_one_off_tenants_gets_one_share_and_displaces_nobody),
        cmocka_unit_test(more_tenants_than_the_table_holds_are_all_served),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
