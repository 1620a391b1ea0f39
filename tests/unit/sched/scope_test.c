#include "tests/unit/support/fibers.h"

#include "sched/io.h"
#include "sched/semaphore.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct outcome {
    bool started;
    int result;
    enum cancel_reason reason;
};

static int wait_for_ever(void *argument)
{
    struct outcome *outcome = argument;
    outcome->started = true;
    outcome->result = fiber_sleep_until(NEVER);
    outcome->reason = scope_current()->reason;
    return outcome->result;
}

static int give(void *result)
{
    TRY(fiber_yield());
    return *(int *)result;
}

FIBER_TEST(a_child_has_the_earlier_deadline)
{
    uint64_t deadline_ns = fiber_after(5 * MILLISECOND);
    SCOPE(outer, SCOPE_SUPERVISE, deadline_ns);
    SCOPE(inner, SCOPE_SUPERVISE, deadline_ns + SECOND);
    struct outcome outcome;
    spawn(wait_for_ever, &outcome);
    assert_int_equal(fiber_park("test", fiber_now()), -ETIME);
    assert_int_equal(scope_join(&inner), -ETIMEDOUT);
    assert_true(clock_now() >= deadline_ns);
    assert_int_equal(scope_check(), -ETIMEDOUT);
}

FIBER_TEST(cancellation_is_sticky_and_flows_only_down)
{
    {
        SCOPE(outer, SCOPE_SUPERVISE, NEVER);
        struct outcome early = {0}, late;
        spawn(wait_for_ever, &early);
        AWAIT(early.started);
        scope_cancel(&outer, CANCEL_PEER_LEFT);
        scope_cancel(&outer, CANCEL_SHUTDOWN);
        spawn(wait_for_ever, &late);
        assert_int_equal(scope_join(&outer), -ECANCELED);
        assert_int_equal(early.reason, CANCEL_PEER_LEFT);
        assert_int_equal(late.reason, CANCEL_PEER_LEFT);

        SCOPE(inner, SCOPE_SUPERVISE, NEVER);
        assert_int_equal(fiber_sleep_until(NEVER), -ECANCELED);
        SHIELD(shield);
        assert_ok(fiber_sleep_until(fiber_after(MICROSECOND)));
    }
    assert_ok(scope_check());
}

static int wait_in_the_ring(void *fd)
{
    return io_poll(*(int *)fd, POLLIN, NEVER);
}

static int wait_in_a_queue(void *semaphore)
{
    return semaphore_acquire(semaphore, NEVER);
}

static int wait_in_a_join(void *outcome)
{
    spawn(wait_for_ever, outcome);
    return scope_join(scope_current());
}

static int work_for_ever(void *unused)
{
    (void)unused;
    for (;;)
        TRY(fiber_safepoint());
}

FIBER_TEST(cancel_and_deadline_reach_every_kind_of_wait)
{
    int fd = eventfd(0, 0);
    struct semaphore semaphore;
    struct outcome outcome;
    semaphore_init(&semaphore, 0);
    struct {
        int (*run)(void *);
        void *argument;
    } waits[] = {{wait_for_ever, &outcome},
                 {wait_in_the_ring, &fd},
                 {wait_in_a_queue, &semaphore},
                 {wait_in_a_join, &outcome},
                 {work_for_ever, NULL}};

    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        {
            SCOPE(cancelled, SCOPE_SUPERVISE, NEVER);
            struct scope *child = spawn(waits[i].run, waits[i].argument);
            assert_ok(fiber_sleep_until(fiber_after(MILLISECOND)));
            scope_cancel(child, CANCEL_REQUESTED);
            assert_int_equal(scope_join(&cancelled), -ECANCELED);
        }
        SCOPE(limited, SCOPE_SUPERVISE, fiber_after(MILLISECOND));
        spawn(waits[i].run, waits[i].argument);
        assert_int_equal(scope_join(&limited), -ETIMEDOUT);
    }
    assert_true(queue_is_empty(&semaphore.waiters));
    assert_int_equal(strand_current()->pins, 1);
    close(fd);
}

FIBER_TEST(supervising_records_a_failure_and_carries_on)
{
    struct outcome survivor = {0};
    {
        SCOPE(scope, SCOPE_SUPERVISE, NEVER);
        spawn(wait_for_ever, &survivor);
        spawn(give, &(int){-EIO});
        AWAIT(scope.failures == 1);
        assert_int_equal(scope.result, -EIO);
        assert_int_equal(survivor.reason, CANCEL_NONE);
    }
    assert_int_equal(survivor.reason, CANCEL_SCOPE_LEFT);
}

FIBER_TEST(failing_fast_cancels_the_others)
{
    struct outcome other;
    SCOPE(scope, SCOPE_FAIL_FAST, NEVER);
    spawn(wait_for_ever, &other);
    spawn(give, &(int){0});
    spawn(give, &(int){-EIO});
    assert_int_equal(scope_join(&scope), -EIO);
    assert_int_equal(other.reason, CANCEL_SIBLING_FAILED);
}

FIBER_TEST(the_first_success_wins_a_race)
{
    struct outcome loser;
    SCOPE(scope, SCOPE_RACE, NEVER);
    spawn(wait_for_ever, &loser);
    spawn(give, &(int){-EIO});
    spawn(give, &(int){7});
    assert_int_equal(scope_join(&scope), 7);
    assert_int_equal(loser.reason, CANCEL_RACE_DECIDED);
}

FIBER_TEST(a_race_with_no_winner_gives_the_first_failure)
{
    SCOPE(scope, SCOPE_RACE, NEVER);
    spawn(give, &(int){-EIO});
    spawn(give, &(int){-EPIPE});
    assert_int_equal(scope_join(&scope), -EIO);
}

struct step {
    struct cleanup cleanup;
    struct scope *scope;
    const struct outcome *child;
    char **trail;
};

static int take_step(struct cleanup *cleanup)
{
    struct step *step = CONTAINER_OF(cleanup, struct step, cleanup);
    assert_int_equal(step->child->result, -ECANCELED);
    assert_ok(fiber_sleep_until(fiber_after(MICROSECOND)));
    assert_int_equal(scope_add_cleanup(step->scope, cleanup), -ESHUTDOWN);
    assert_int_equal(scope_spawn(step->scope, "late", give, NULL, NULL), -ESHUTDOWN);
    *(*step->trail)++ = cleanup->name[0];
    return cleanup->name[0] == 'b' ? -EIO : 0;
}

FIBER_TEST(cleanups_run_after_the_children_in_reverse_and_shielded)
{
    char trail[8] = "", *end = trail;
    const char *names[] = {"a", "b", "c"};
    struct step steps[3];
    struct outcome child = {0};
    {
        SCOPE(scope, SCOPE_SUPERVISE, fiber_after(SECOND * 60));
        for (size_t i = 0; i < COUNT_OF(steps); i++) {
            steps[i] = (struct step){{.name = names[i], .run = take_step}, &scope, &child, &end};
            assert_ok(scope_add_cleanup(&scope, &steps[i].cleanup));
        }
        spawn(wait_for_ever, &child);
    }
    assert_string_equal(trail, "cba");
}

static int join(void *scope)
{
    return scope_join(scope);
}

RUNTIME_TEST(waiting_for_oneself_is_refused, .workers = 2)
{
    {
        SCOPE(outer, SCOPE_SUPERVISE, NEVER);
        spawn(join, &outer);
        assert_int_equal(scope_join(&outer), -EDEADLK);
    }
    {
        SCOPE(outer, SCOPE_SUPERVISE, NEVER);
        SCOPE(inner, SCOPE_SUPERVISE, NEVER);
        assert_int_equal(scope_join(&outer), -EDEADLK);
    }
    SUPERVISOR(strands);
    assert_ok(supervisor_spawn(&strands, "test", join, &strands.scope, 1, PLACEMENT_PINNED));
    assert_int_equal(scope_join(&strands.scope), -EDEADLK);
}

RUNTIME_TEST(a_supervisor_reaches_strands_on_other_workers, .workers = 3)
{
    struct outcome outcomes[30] = {0};
    SCOPE(process, SCOPE_SUPERVISE, NEVER);
    SUPERVISOR(strands);
    for (unsigned i = 0; i < COUNT_OF(outcomes); i++)
        assert_ok(supervisor_spawn(&strands, "test", wait_for_ever, &outcomes[i], i % 3,
                                   PLACEMENT_STEALABLE));
    assert_ok(fiber_sleep_until(fiber_after(MILLISECOND)));
    scope_cancel(&process, CANCEL_SHUTDOWN);
    assert_int_equal(supervisor_spawn(&strands, "late", give, NULL, 0, PLACEMENT_PINNED),
                     -ESHUTDOWN);
    assert_int_equal(scope_join(&strands.scope), -ECANCELED);
    for (unsigned i = 0; i < COUNT_OF(outcomes); i++)
        assert_int_equal(outcomes[i].reason, CANCEL_SHUTDOWN);
}

RUNTIME_TEST(a_deadline_crosses_workers, .workers = 2)
{
    struct outcome outcome;
    SCOPE(limited, SCOPE_SUPERVISE, fiber_after(MILLISECOND));
    SUPERVISOR(strands);
    assert_ok(supervisor_spawn(&strands, "test", wait_for_ever, &outcome, 1, PLACEMENT_PINNED));
    assert_int_equal(scope_join(&strands.scope), -ETIMEDOUT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_has_the_earlier_deadline),
        cmocka_unit_test(cancellation_is_sticky_and_flows_only_down),
        cmocka_unit_test(cancel_and_deadline_reach_every_kind_of_wait),
        cmocka_unit_test(supervising_records_a_failure_and_carries_on),
        cmocka_unit_test(failing_fast_cancels_the_others),
        cmocka_unit_test(the_first_success_wins_a_race),
        cmocka_unit_test(a_race_with_no_winner_gives_the_first_failure),
        cmocka_unit_test(cleanups_run_after_the_children_in_reverse_and_shielded),
        cmocka_unit_test(waiting_for_oneself_is_refused),
        cmocka_unit_test(a_supervisor_reaches_strands_on_other_workers),
        cmocka_unit_test(a_deadline_crosses_workers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
