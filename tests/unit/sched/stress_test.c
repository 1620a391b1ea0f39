/* Random trees of scopes and every kind of wait, while strands are stolen and cancelled at random
 * points. Afterwards nothing may be left over, and nothing may have run twice or side by side. */
#include "tests/unit/support/fibers.h"
#include "tests/unit/support/totals.h"

#include "sched/internal.h"
#include "sched/io.h"
#include "sched/semaphore.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { WORKERS = 4, ROUNDS = 150, STRANDS = 12, PERMITS = 3, DEPTH = 3, STEPS = 6 };

static struct semaphore semaphore;
static atomic_int holders, fibers_live, cleanups_owed, interruptions;
static int always_ready, never_ready;

/* A strand's own state. It has no lock, so the sanitizer sees a strand that runs on two workers. */
struct actor {
    struct random random;
    bool running;
};

struct job {
    struct actor *actor;
    int depth;
};

static uint64_t pick(struct actor *actor, uint64_t bound)
{
    assert_false(actor->running);
    actor->running = true;
    uint64_t number = random_below(&actor->random, bound);
    actor->running = false;
    return number;
}

static uint64_t soon(struct actor *actor)
{
    return fiber_after(pick(actor, 300 * MICROSECOND));
}

static int hold_permit(struct actor *actor)
{
    TRY(semaphore_acquire(&semaphore, pick(actor, 2) ? NEVER : soon(actor)));
    assert_true(++holders <= PERMITS);
    int result = fiber_yield();
    holders--;
    semaphore_release(&semaphore);
    return result;
}

static int settle(struct cleanup *cleanup)
{
    (void)cleanup;
    assert_ok(fiber_yield());
    cleanups_owed--;
    return 0;
}

static int act(void *argument);

static int branch(const struct job *job)
{
    struct actor *actor = job->actor;
    struct job child = {actor, job->depth + 1};
    struct cleanup cleanup = {.name = "settle", .run = settle};
    SCOPE(branch, (enum scope_policy)pick(actor, 3), pick(actor, 3) ? NEVER : soon(actor));
    assert_ok(scope_add_cleanup(&branch, &cleanup));
    cleanups_owed++;
    for (uint64_t count = pick(actor, 3) + 1; count > 0; count--)
        spawn(act, &child);

    TRY(fiber_sleep_until(soon(actor)));
    if (pick(actor, 4) == 0)
        scope_cancel(&branch, CANCEL_REQUESTED);
    return pick(actor, 2) ? scope_join(&branch) : 0;
}

static int step(const struct job *job)
{
    switch (pick(job->actor, job->depth < DEPTH ? 6 : 5)) {
    case 0:
        return fiber_yield();
    case 1:
        return fiber_sleep_until(soon(job->actor));
    case 2:
        return io_poll(always_ready, POLLIN, NEVER);
    case 3:
        return io_poll(never_ready, POLLIN, soon(job->actor));
    case 4:
        return hold_permit(job->actor);
    default:
        return branch(job);
    }
}

static int act(void *argument)
{
    const struct job *job = argument;
    int result = 0;
    fibers_live++;
    for (int i = 0; i < STEPS; i++) {
        bool cancelled = scope_current()->reason;
        result = step(job);
        assert_true(result >= 0 || result == -ECANCELED || result == -ETIMEDOUT ||
                    result == -ETIME);
        assert_true(!cancelled || result < 0);
        interruptions += result == -ECANCELED;
    }
    fibers_live--;
    return result;
}

static void play_round(struct random *random)
{
    struct actor actors[STRANDS];
    struct job jobs[STRANDS];
    SUPERVISOR(strands);
    for (unsigned i = 0; i < STRANDS; i++) {
        actors[i] = (struct actor){.random = {random_next(random)}};
        jobs[i] = (struct job){&actors[i], 0};
        assert_ok(supervisor_spawn(&strands, "actor", act, &jobs[i],
                                   (unsigned)random_below(random, WORKERS), PLACEMENT_STEALABLE));
    }
    if (random_below(random, 3) == 0)
        IGNORE(scope_join(&strands.scope));
    else
        assert_ok(fiber_sleep_until(fiber_after(random_below(random, 2 * MILLISECOND))));
}

static void play(void)
{
    struct random random = {clock_now()};
    print_message("seed %lu\n", random.state);
    always_ready = eventfd(1, 0);
    never_ready = eventfd(0, 0);
    semaphore_init(&semaphore, PERMITS);
    for (int round = 0; round < ROUNDS; round++) {
        play_round(&random);
        assert_int_equal(fibers_live, 0);
        assert_int_equal(cleanups_owed, 0);
        assert_int_equal(semaphore.permits, PERMITS);
    }
    assert_true(interruptions > 0);
    assert_int_equal(metric_total(worker_self()->runtime->live_fibers), 1);
    semaphore_destroy(&semaphore);
    close(always_ready);
    close(never_ready);
}

RUNTIME_TEST(nothing_is_lost_when_every_chance_to_steal_is_taken, .workers = WORKERS,
             .stealing = STEALING_FORCED)
{
    play();
    assert_true(metric_total(worker_self()->steals) > 0);
}

RUNTIME_TEST(nothing_is_lost_with_ordinary_stealing, .workers = WORKERS, .stealing = STEALING_ON)
{
    play();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_is_lost_when_every_chance_to_steal_is_taken),
        cmocka_unit_test(nothing_is_lost_with_ordinary_stealing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
