#include "tests/unit/support/fibers.h"

#include "sched/offload.h"
#include "sched/signals.h"
#include "sched/thread_pool.h"

#include <semaphore.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#define POOL(variable, threads, queue, idle_ns)               \
    AT_EXIT(thread_pool_destroy) struct thread_pool variable; \
    thread_pool_init(&(variable), (struct thread_pool_options){"test", threads, queue, idle_ns})

enum { JOB_RESULT = 42 };

/* A job that blocks its thread until the test releases it. */
struct call {
    struct thread_pool *pool; /* NULL for the shared pool of `kind` */
    enum offload_kind kind;
    uint64_t deadline_ns; /* 0 for none */
    struct scope *scope;
    sem_t released;
    atomic_bool has_begun;
    bool is_submitted, has_returned;
    int result;
};

static int block(void *argument)
{
    struct call *call = argument;
    call->has_begun = true;
    while (sem_wait(&call->released) < 0)
        continue;
    return JOB_RESULT;
}

static int make_call(void *argument)
{
    struct call *call = argument;
    SCOPE(calling, SCOPE_SUPERVISE, call->deadline_ns ? call->deadline_ns : NEVER);
    call->is_submitted = true;
    call->result =
        call->pool ? thread_pool_run(call->pool, block, call) : offload(call->kind, block, call);
    call->has_returned = true;
    return 0;
}

static void start(struct call *call)
{
    sem_init(&call->released, 0, 0);
    call->scope = spawn(make_call, call);
    AWAIT(call->is_submitted);
}

static void finish(struct call *call)
{
    sem_post(&call->released);
    AWAIT(call->has_returned);
    assert_int_equal(call->result, JOB_RESULT);
}

static int tell_thread(void *argument)
{
    (void)argument;
    return gettid();
}

static unsigned count_threads(struct thread_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    unsigned count = pool->thread_count;
    pthread_mutex_unlock(&pool->lock);
    return count;
}

FIBER_TEST(the_first_job_starts_a_thread_and_later_ones_reuse_it)
{
    POOL(pool, 4, 4, NEVER);
    assert_int_equal(count_threads(&pool), 0);
    int thread = thread_pool_run(&pool, tell_thread, NULL);
    assert_true(thread > 0 && thread != gettid());
    for (int i = 0; i < 100; i++)
        assert_int_equal(thread_pool_run(&pool, tell_thread, NULL), thread);
}

FIBER_TEST(idle_threads_end_and_the_pool_starts_again)
{
    POOL(pool, 3, 0, MILLISECOND);
    for (int round = 0; round < 3; round++) {
        struct call calls[3] = {{.pool = &pool}, {.pool = &pool}, {.pool = &pool}};
        for (size_t i = 0; i < COUNT_OF(calls); i++)
            start(&calls[i]);
        assert_int_equal(count_threads(&pool), 3);
        for (size_t i = 0; i < COUNT_OF(calls); i++)
            finish(&calls[i]);
        AWAIT(count_threads(&pool) == 0);
    }
}

FIBER_TEST(a_light_load_lets_the_extra_threads_end)
{
    POOL(pool, 2, 0, 50 * MILLISECOND);
    struct call first = {.pool = &pool}, second = {.pool = &pool};
    start(&first), start(&second);
    finish(&first), finish(&second);
    while (count_threads(&pool) > 1)
        assert_true(thread_pool_run(&pool, tell_thread, NULL) > 0);
}

FIBER_TEST(jobs_over_the_limit_wait_in_order_until_the_queue_is_full)
{
    POOL(pool, 1, 2, NEVER);
    struct call calls[3] = {{.pool = &pool}, {.pool = &pool}, {.pool = &pool}};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        start(&calls[i]);
    assert_int_equal(thread_pool_run(&pool, tell_thread, NULL), -EBUSY);
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        AWAIT(calls[i].has_begun);
        assert_false(i + 1 < COUNT_OF(calls) && calls[i + 1].has_begun);
        finish(&calls[i]);
    }
}

FIBER_TEST(a_queued_job_obeys_a_cancel_and_a_deadline_and_never_runs)
{
    POOL(pool, 1, 1, NEVER);
    struct call running = {.pool = &pool}, cancelled = {.pool = &pool}, next = {.pool = &pool};
    start(&running), start(&cancelled);
    scope_cancel(cancelled.scope, CANCEL_REQUESTED);
    AWAIT(cancelled.has_returned);
    assert_int_equal(cancelled.result, -ECANCELED);

    struct call late = {.pool = &pool, .deadline_ns = fiber_after(5 * MILLISECOND)};
    start(&late);
    AWAIT(late.has_returned);
    assert_int_equal(late.result, -ETIMEDOUT);

    start(&next);
    finish(&running), finish(&next);
    assert_false(cancelled.has_begun || late.has_begun);
}

FIBER_TEST(a_job_that_has_begun_is_waited_for_and_gives_its_result)
{
    POOL(pool, 1, 0, NEVER);
    struct call call = {.pool = &pool};
    start(&call);
    AWAIT(call.has_begun);
    scope_cancel(call.scope, CANCEL_REQUESTED);
    for (int i = 0; i < 10; i++)
        assert_ok(fiber_yield());
    assert_false(call.has_returned);
    finish(&call);
}

FIBER_TEST(a_cancelled_scope_can_start_only_control_work)
{
    SCOPE(cancelled, SCOPE_SUPERVISE, NEVER);
    scope_cancel(&cancelled, CANCEL_REQUESTED);
    assert_int_equal(offload(OFFLOAD_DISK, tell_thread, NULL), -ECANCELED);
    assert_true(run_on_thread(tell_thread, NULL) > 0);
}

FIBER_TEST(a_full_pool_does_not_hold_up_the_other_kinds)
{
    struct call hashing = {.kind = OFFLOAD_CPU}, queued = {.kind = OFFLOAD_CPU};
    start(&hashing), start(&queued);
    assert_true(offload(OFFLOAD_DISK, tell_thread, NULL) > 0);

    struct call reads[OFFLOAD_DISK_THREADS + 1];
    for (size_t i = 0; i < COUNT_OF(reads); i++) {
        reads[i] = (struct call){.kind = OFFLOAD_DISK};
        start(&reads[i]);
    }
    assert_true(run_on_thread(tell_thread, NULL) > 0);
    assert_false(queued.has_begun || reads[OFFLOAD_DISK_THREADS].has_begun);

    finish(&hashing), finish(&queued);
    for (size_t i = 0; i < COUNT_OF(reads); i++)
        finish(&reads[i]);
}

/* One worker has one thread for hashes. */
FIBER_TEST(up_to_1024_hashes_wait_for_a_thread)
{
    static struct call calls[1 + 1024];
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        calls[i] = (struct call){.kind = OFFLOAD_CPU};
        sem_init(&calls[i].released, 0, 0);
        spawn(make_call, &calls[i]);
    }
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        AWAIT(calls[i].is_submitted);
    assert_int_equal(offload(OFFLOAD_CPU, tell_thread, NULL), -EBUSY);
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        sem_post(&calls[i].released);
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        AWAIT(calls[i].has_returned);
        assert_int_equal(calls[i].result, JOB_RESULT);
    }
}

FIBER_TEST(a_job_needs_no_descriptor)
{
    struct rlimit before;
    assert_ok(getrlimit(RLIMIT_NOFILE, &before));
    assert_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, before.rlim_max}));
    int result = run_on_thread(tell_thread, NULL);
    assert_ok(setrlimit(RLIMIT_NOFILE, &before));
    assert_true(result > 0);
}

static int is_blocked(void *number)
{
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    return sigismember(&mask, *(int *)number);
}

FIBER_TEST(threads_block_the_signals_that_the_workers_block)
{
    signals_block((const int[]){SIGUSR2, 0});
    assert_int_equal(run_on_thread(is_blocked, &(int){SIGUSR2}), 1);
    assert_int_equal(run_on_thread(is_blocked, &(int){SIGUSR1}), 0);
}

enum { CALLERS = 16, CALLS_EACH = 300 };

static int count_run(void *runs)
{
    return ++*(int *)runs;
}

/* Deadlines race with the start and the end of jobs, and threads end as jobs arrive. */
static int call_with_short_deadlines(void *pool)
{
    for (int i = 0; i < CALLS_EACH; i++) {
        SCOPE(calling, SCOPE_SUPERVISE, i % 2 ? fiber_after((uint64_t)i * MICROSECOND) : NEVER);
        int runs = 0, result = thread_pool_run(pool, count_run, &runs);
        assert_int_equal(result, runs > 0 || i % 2 == 0 ? 1 : -ETIMEDOUT);
    }
    return 0;
}

RUNTIME_TEST(a_job_runs_once_or_not_at_all_while_its_strand_moves, .workers = 3,
             .stealing = STEALING_FORCED)
{
    POOL(pool, 3, CALLERS, 10 * MICROSECOND);
    SUPERVISOR(callers);
    for (unsigned i = 0; i < CALLERS; i++)
        assert_ok(supervisor_spawn(&callers, "caller", call_with_short_deadlines, &pool, i % 3,
                                   PLACEMENT_STEALABLE));
    assert_ok(scope_join(&callers.scope));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_job_starts_a_thread_and_later_ones_reuse_it),
        cmocka_unit_test(idle_threads_end_and_the_pool_starts_again),
        cmocka_unit_test(a_light_load_lets_the_extra_threads_end),
        cmocka_unit_test(jobs_over_the_limit_wait_in_order_until_the_queue_is_full),
        cmocka_unit_test(a_queued_job_obeys_a_cancel_and_a_deadline_and_never_runs),
        cmocka_unit_test(a_job_that_has_begun_is_waited_for_and_gives_its_result),
        cmocka_unit_test(a_cancelled_scope_can_start_only_control_work),
        cmocka_unit_test(a_full_pool_does_not_hold_up_the_other_kinds),
        cmocka_unit_test(up_to_1024_hashes_wait_for_a_thread),
        cmocka_unit_test(a_job_needs_no_descriptor),
        cmocka_unit_test(threads_block_the_signals_that_the_workers_block),
        cmocka_unit_test(a_job_runs_once_or_not_at_all_while_its_strand_moves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
