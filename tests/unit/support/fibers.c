#include "tests/unit/support/fibers.h"

#include <stdlib.h>

static int call(void *body)
{
    (*(void (**)(void))body)();
    return 0;
}

void run_on_fiber(struct runtime_options options, void (*body)(void))
{
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    assert_ok(runtime_run(&options, call, (void *)&body));
}

struct scope *spawn(int (*run)(void *), void *argument)
{
    struct scope *child = NULL;
    assert_ok(scope_spawn(scope_current(), "test", run, argument, &child));
    return child;
}
