#include "tests/unit/support/fibers.h"

#include "sched/inspect/dump.h"

#include <string.h>
#include <unistd.h>

static atomic_bool blocking, released;

static int block_worker(void *argument)
{
    (void)argument;
    blocking = true;
    while (!released)
        usleep(1000);
    SHIELD(resting);
    while (blocking)
        TRY(fiber_sleep_until(fiber_after(MILLISECOND)));
    return 0;
}

RUNTIME_TEST(a_dump_names_a_stuck_worker_and_sees_it_again_once_it_runs, .workers = 2,
             .monitor_period_ns = 60 * SECOND)
{
    SUPERVISOR(tasks);
    assert_ok(supervisor_spawn(&tasks, "blocker", block_worker, NULL, 1, PLACEMENT_PINNED));
    AWAIT(blocking);

    TEXT(stuck);
    assert_ok(dump_scheduler(&stuck));
    assert_non_null(strstr(stuck.data, "worker 1: 1 strands, did not answer"));
    assert_non_null(strstr(stuck.data, "it runs: blocker"));
    assert_non_null(strstr(stuck.data, "strands: 1 awake"));

    released = true;
    TEXT(running);
    assert_ok(dump_scheduler(&running));
    assert_null(strstr(running.data, "did not answer"));
    assert_non_null(strstr(running.data, "strands: 2 awake"));
    assert_non_null(strstr(running.data, "scope resting: waits for"));
    blocking = false;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_dump_names_a_stuck_worker_and_sees_it_again_once_it_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
