#include "tests/unit/support/unit.h"

#include "sched/primitives/runqueue.h"

#include <pthread.h>
#include <sched.h>

enum { ITEMS = 200000, THIEVES = 3 };

static struct runqueue queue;
static atomic_char taken[ITEMS];
static atomic_bool pushing = true;

static struct strand *item(size_t index)
{
    return (struct strand *)&taken[index];
}

static unsigned take(unsigned limit)
{
    struct strand *stolen[RUNQUEUE_SIZE];
    unsigned count = runqueue_take(&queue, stolen, limit);
    for (unsigned i = 0; i < count; i++)
        atomic_fetch_add((atomic_char *)stolen[i], 1);
    return count;
}

static void *steal(void *unused)
{
    while (pushing || runqueue_size(&queue) > 0)
        if (take(RUNQUEUE_SIZE) == 0)
            sched_yield();
    return unused;
}

TEST(a_thief_takes_the_older_half)
{
    struct runqueue own = {.head = UINT32_MAX - 1, .tail = UINT32_MAX - 1};
    struct strand *stolen[5];
    for (size_t i = 0; i < 5; i++)
        runqueue_push(&own, item(i));
    assert_int_equal(runqueue_take(&own, stolen, 5), 3);
    assert_ptr_equal(stolen[0], item(0));
    assert_int_equal(runqueue_take(&own, stolen, 5), 1);
    assert_ptr_equal(stolen[0], item(3));
}

TEST(each_item_is_taken_once)
{
    pthread_t thieves[THIEVES];
    for (int i = 0; i < THIEVES; i++)
        pthread_create(&thieves[i], NULL, steal, NULL);
    for (size_t i = 0; i < ITEMS; i++) {
        while (runqueue_size(&queue) == RUNQUEUE_SIZE)
            take(1);
        runqueue_push(&queue, item(i));
    }
    pushing = false;
    for (int i = 0; i < THIEVES; i++)
        pthread_join(thieves[i], NULL);
    for (size_t i = 0; i < ITEMS; i++)
        assert_int_equal(taken[i], 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thief_takes_the_older_half),
        cmocka_unit_test(each_item_is_taken_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
