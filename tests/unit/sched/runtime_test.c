#include "tests/unit/support/fibers.h"
#include "tests/unit/support/totals.h"

#include "base/thread.h"
#include "sched/internal.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_uint workers_seen;

static int work_until_both_workers_have(void *unused)
{
    (void)unused;
    while (atomic_fetch_or(&workers_seen, 1U << thread_index()) != 3)
        TRY(fiber_safepoint());
    return 0;
}

RUNTIME_TEST(a_sleeping_worker_is_woken_to_steal, .workers = 2, .stealing = STEALING_ON)
{
    SUPERVISOR(strands);
    AWAIT(worker_self()->runtime->workers[1].sleeping);
    for (int i = 0; i < 2; i++)
        assert_ok(supervisor_spawn(&strands, "test", work_until_both_workers_have, NULL, 0,
                                   PLACEMENT_STEALABLE));
    assert_ok(scope_join(&strands.scope));
    assert_true(metric_total(worker_self()->runtime->workers[1].steals) > 0);
}

static int do_nothing(void *unused)
{
    (void)unused;
    return 0;
}

RUNTIME_TEST(an_offer_looks_only_at_the_front_of_a_long_backlog, .workers = 2,
             .stealing = STEALING_ON)
{
    enum { PINNED = 4 * RUNQUEUE_SIZE };
    struct worker *worker = worker_self();
    SUPERVISOR(strands);
    for (int i = 0; i <= PINNED; i++)
        assert_ok(supervisor_spawn(&strands, "test", do_nothing, NULL, 0,
                                   i < PINNED ? PLACEMENT_PINNED : PLACEMENT_STEALABLE));
    const struct strand *first = worker->ready.first;
    steal_offer(worker);
    assert_ptr_equal(worker->ready.first, first);
    assert_int_equal(worker->ready.count, PINNED + 1);
    assert_ok(scope_join(&strands.scope));
}

static int count_moves(void *moves)
{
    for (int i = 0; i < 100; i++) {
        unsigned before = thread_index();
        TRY(fiber_sleep_until(fiber_after(10 * MICROSECOND)));
        *(int *)moves += thread_index() != before;
    }
    return 0;
}

RUNTIME_TEST(a_woken_strand_can_move_unless_it_is_pinned, .workers = 2, .stealing = STEALING_FORCED)
{
    int free_moves = 0, pinned_moves = 0;
    SUPERVISOR(strands);
    assert_ok(supervisor_spawn(&strands, "free", count_moves, &free_moves, 0, PLACEMENT_STEALABLE));
    assert_ok(
        supervisor_spawn(&strands, "pinned", count_moves, &pinned_moves, 1, PLACEMENT_PINNED));
    assert_ok(scope_join(&strands.scope));
    assert_true(free_moves > 0);
    assert_int_equal(pinned_moves, 0);
}

static int count_at_low_priority(void *count)
{
    TRY(fiber_yield_low_priority());
    ++*(int *)count;
    return 0;
}

FIBER_TEST(woken_work_does_not_wait_for_a_whole_burst_of_low_priority_work)
{
    int count = 0;
    SUPERVISOR(strands);
    for (int i = 0; i < 100; i++)
        assert_ok(
            supervisor_spawn(&strands, "slow", count_at_low_priority, &count, 0, PLACEMENT_PINNED));
    /* Not a sleep: after a pause of the process, timers wait for the work that is queued. */
    while (count == 0)
        assert_ok(fiber_yield());
    assert_in_range(count, 1, 50);
    assert_ok(scope_join(&strands.scope));
    assert_int_equal(count, 100);
}

static int keep_yielding(void *turns)
{
    for (int *own = turns; ++*own < 100;)
        TRY(fiber_yield_low_priority());
    return 0;
}

RUNTIME_TEST(low_priority_strands_take_turns_when_a_thief_cannot_have_them, .workers = 2,
             .stealing = STEALING_ON)
{
    int turns[3] = {0};
    SUPERVISOR(strands);
    AWAIT(worker_self()->runtime->workers[1].sleeping);
    for (size_t i = 0; i < COUNT_OF(turns); i++)
        assert_ok(
            supervisor_spawn(&strands, "slow", keep_yielding, &turns[i], 0, PLACEMENT_PINNED));
    while (turns[0] < 100) {
        assert_in_range(turns[1] - turns[0] + 2, 0, 4);
        assert_in_range(turns[2] - turns[0] + 2, 0, 4);
        assert_ok(fiber_yield_low_priority());
    }
}

struct sleeper {
    struct strand strand;
    int causes[4], runs;
    bool released;
};

static int hibernate(struct strand *strand, int resumed)
{
    struct sleeper *sleeper = CONTAINER_OF(strand, struct sleeper, strand);
    sleeper->causes[sleeper->runs++] = resumed;
    if (resumed != -ECANCELED)
        strand_hibernate(sleeper->runs == 1 ? fiber_after(MILLISECOND) : NEVER);
    return 0;
}

static void release_sleeper(struct strand *strand)
{
    CONTAINER_OF(strand, struct sleeper, strand)->released = true;
}

FIBER_TEST(a_hibernating_strand_has_no_fiber_and_still_obeys)
{
    static const struct strand_kind kind = {"sleeper", hibernate, release_sleeper};
    struct sleeper sleeper = {0};
    {
        SUPERVISOR(strands);
        assert_ok(supervisor_start(&strands, &sleeper.strand, &kind, 0));
        AWAIT(sleeper.runs == 2);
        assert_int_equal(metric_total(worker_self()->runtime->live_fibers), 1);
        strand_resume(&sleeper.strand);
        AWAIT(sleeper.runs == 3);
    }
    assert_memory_equal(sleeper.causes, ((int[]){0, -ETIME, 0, -ECANCELED}), sizeof sleeper.causes);
    assert_true(sleeper.released);
}

static int yield_once(void *unused)
{
    (void)unused;
    return fiber_yield();
}

FIBER_TEST(stacks_are_reused_and_given_back_when_idle)
{
    const struct freelist *freelist = &worker_self()->fibers;
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < 14; i++)
            spawn(yield_once, NULL);
        assert_ok(scope_join(scope_current()));
        assert_int_equal(freelist->count, 14 + 1); /* and the reserve */
    }
    AWAIT(freelist->count == FREELIST_KEPT);
}

static void overflow(void)
{
    signal(SIGSEGV, SIG_DFL);
    volatile char *stack = fiber_current()->context.stack;
    stack[0] = 1;
    stack[-1] = 1;
}

TEST(a_stack_ends_in_a_guard)
{
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        run_on_fiber((struct runtime_options){.workers = 1}, overflow);
        _exit(0);
    }
    int status;
    waitpid(child, &status, 0);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}

RUNTIME_TEST(the_monitor_reports_a_stuck_worker_and_not_an_idle_one, .workers = 2,
             .monitor_period_ns = 20 * MILLISECOND)
{
    struct worker *workers = worker_self()->runtime->workers;
    AWAIT(workers[1].sleeping);
    int64_t idle_before = metric_total(workers[1].stalls),
            stuck_before = metric_total(workers[0].stalls);
    while (metric_total(workers[0].stalls) == stuck_before)
        usleep(1000);
    assert_int_equal(metric_total(workers[1].stalls), idle_before);
}

RUNTIME_TEST(the_monitor_reports_a_wake_up_that_led_nowhere, .workers = 1,
             .monitor_period_ns = 2 * MILLISECOND)
{
    struct worker *worker = worker_self();
    assert_ok(fiber_sleep_until(fiber_after(30 * MILLISECOND)));
    assert_int_equal(metric_total(worker->runtime->lost_wakeups), 0);
    count_own(&worker->wakes);
    while (metric_total(worker->runtime->lost_wakeups) == 0)
        assert_ok(fiber_sleep_until(fiber_after(30 * MILLISECOND)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        /* First, as it forks, and the log's thread outlives a runtime. */
        cmocka_unit_test(a_stack_ends_in_a_guard),
        cmocka_unit_test(woken_work_does_not_wait_for_a_whole_burst_of_low_priority_work),
        cmocka_unit_test(low_priority_strands_take_turns_when_a_thief_cannot_have_them),
        cmocka_unit_test(a_sleeping_worker_is_woken_to_steal),
        cmocka_unit_test(an_offer_looks_only_at_the_front_of_a_long_backlog),
        cmocka_unit_test(a_woken_strand_can_move_unless_it_is_pinned),
        cmocka_unit_test(a_hibernating_strand_has_no_fiber_and_still_obeys),
        cmocka_unit_test(stacks_are_reused_and_given_back_when_idle),
        cmocka_unit_test(the_monitor_reports_a_stuck_worker_and_not_an_idle_one),
        cmocka_unit_test(the_monitor_reports_a_wake_up_that_led_nowhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
