/* Tests that run on a fiber. */
#pragma once

#include "tests/unit/support/unit.h"

#include "base/random.h"
#include "sched/runtime.h"
#include "sched/supervisor.h"

/* A failed assertion aborts the program, as cmocka cannot jump out of a fiber. */
void run_on_fiber(struct runtime_options options, void (*body)(void));

#define RUNTIME_TEST(name, ...)                                           \
    static void name##_body(void);                                        \
    TEST(name)                                                            \
    {                                                                     \
        run_on_fiber((struct runtime_options){__VA_ARGS__}, name##_body); \
    }                                                                     \
    static void name##_body(void)

#define FIBER_TEST(name) RUNTIME_TEST(name, .workers = 1)

#define assert_ok(call) assert_int_equal((call), 0)

/* Starts a fiber in the current scope, and returns the fiber's own. */
struct scope *spawn(int (*run)(void *), void *argument);

/* Sleeps a moment at a time until the condition holds. */
#define AWAIT(condition) \
    while (!(condition)) \
    assert_ok(fiber_sleep_until(fiber_after(100 * MICROSECOND)))
