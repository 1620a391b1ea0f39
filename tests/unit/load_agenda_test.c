#include "base/clock.h"
#include "load/agenda.h"
#include "tests/unit/unit.h"

#define START_NS (1000 * SECOND)

enum { WORKERS = 3 };

struct run {
    struct workload workload;
    struct agenda agenda;
    struct bookmark bookmarks[WORKERS];
};

static void end(struct run *run)
{
    agenda_release(&run->agenda);
}

static void begin(struct run *run, struct phase *phases, size_t count)
{
    run->workload = (struct workload){
        .phases = {phases, count}, .workers = WORKERS, .connections = 7, .depth = 1};
    agenda_init(&run->agenda, &run->workload, START_NS);
    for (unsigned i = 0; i < WORKERS; i++)
        bookmark_init(&run->bookmarks[i], &run->agenda, i);
}

#define RUN(name, ...)                            \
    struct phase name##_phases[] = {__VA_ARGS__}; \
    AT_EXIT(end) struct run name;                 \
    begin(&(name), name##_phases, COUNT_OF(name##_phases))

TEST(a_closed_loop_hands_out_each_cycle_once)
{
    enum { CYCLES = 10007 };
    static unsigned claims[CYCLES];
    RUN(run, {"main", NEVER, CYCLES, 0, true});
    for (unsigned turn = 0; turn < CYCLES * WORKERS; turn++) {
        struct ticket ticket;
        if (bookmark_claim(&run.bookmarks[turn % WORKERS], START_NS, &ticket))
            claims[ticket.cycle]++;
    }
    for (unsigned cycle = 0; cycle < CYCLES; cycle++)
        assert_int_equal(claims[cycle], 1);
}

TEST(an_op_is_due_at_its_time_whoever_claims_it_and_however_late)
{
    RUN(run, {"main", SECOND, UNLIMITED, 200, true});
    struct ticket ticket;
    for (uint64_t i = 0; i < 200; i++) {
        assert_true(
            bookmark_claim(&run.bookmarks[i * i % WORKERS], START_NS + i * SECOND, &ticket));
        assert_int_equal(ticket.due_ns, START_NS + i * 5 * MILLISECOND);
    }
    assert_false(bookmark_claim(&run.bookmarks[0], START_NS, &ticket));
    assert_int_equal(agenda_backlog(&run.agenda, 0).count, 0);
}

TEST(what_a_warm_up_left_unsent_is_dropped)
{
    RUN(run, {"warmup", SECOND, UNLIMITED, 200, false}, {"main", NEVER, 5, 200, true});
    struct ticket ticket;
    assert_true(bookmark_claim(&run.bookmarks[0], START_NS + SECOND, &ticket));
    assert_int_equal(ticket.phase_index, 1);
    assert_int_equal(ticket.due_ns, START_NS + SECOND);
    assert_int_equal(agenda_backlog(&run.agenda, 1).count, 4);
}

TEST(a_backlog_of_trillions_is_counted_exactly)
{
    RUN(run, {"main", 3600 * SECOND, UNLIMITED, 1e9, true});
    assert_int_equal(agenda_backlog(&run.agenda, 0).count, 3600 * SECOND);
}

TEST(after_a_stop_only_what_was_due_is_unsent)
{
    RUN(run, {"main", 60 * SECOND, UNLIMITED, 3, true});
    struct ticket ticket;
    agenda_stop(&run.agenda, START_NS + 2 * SECOND);
    assert_false(bookmark_claim(&run.bookmarks[0], START_NS, &ticket));
    assert_int_equal(agenda_backlog(&run.agenda, 0).count, 6);
}

TEST(poisson_gaps_are_exponential_and_depend_only_on_the_seed)
{
    enum { COUNT = 100000 };
    struct schedule stepping = schedule_make(ARRIVALS_POISSON, 1000, 7, 0), leaping = stepping;
    struct schedule other = schedule_make(ARRIVALS_POISSON, 1000, 8, 0);
    uint64_t due_ns = 0, long_gaps = 0;
    for (uint64_t cycle = 1; cycle <= COUNT; cycle++) {
        uint64_t before_ns = due_ns;
        due_ns = schedule_due(&stepping, cycle);
        long_gaps += due_ns - before_ns > MILLISECOND;
    }
    assert_in_range(due_ns, 99 * SECOND, 101 * SECOND);
    assert_in_range(long_gaps, 36300, 37300); /* 1/e of them */
    assert_int_equal(schedule_due(&leaping, COUNT), due_ns);
    assert_int_not_equal(schedule_due(&other, COUNT), due_ns);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_closed_loop_hands_out_each_cycle_once),
        cmocka_unit_test(an_op_is_due_at_its_time_whoever_claims_it_and_however_late),
        cmocka_unit_test(what_a_warm_up_left_unsent_is_dropped),
        cmocka_unit_test(a_backlog_of_trillions_is_counted_exactly),
        cmocka_unit_test(after_a_stop_only_what_was_due_is_unsent),
        cmocka_unit_test(poisson_gaps_are_exponential_and_depend_only_on_the_seed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
