#include "tests/unit/support/fibers.h"

#include "server/core/component.h"

struct record {
    unsigned loads, cleanups, releases, follows;
    int load_result;
    struct record *outlives; /* must have been released before this one's cleanup */
};

struct part {
    struct component component;
    struct record *record;
    struct cleanup cleanup;
};

static struct record *record_of(struct component *component)
{
    return CONTAINER_OF(component, struct part, component)->record;
}

static int clean_up(struct cleanup *cleanup)
{
    struct record *record = CONTAINER_OF(cleanup, struct part, cleanup)->record;
    assert_true(!record->outlives || record->outlives->releases == 1);
    assert_ok(fiber_sleep_until(fiber_after(MILLISECOND)));
    record->cleanups++;
    return 0;
}

static int load(struct component *component)
{
    struct part *part = CONTAINER_OF(component, struct part, component);
    part->cleanup = (struct cleanup){.name = "test", .run = clean_up};
    assert_ok(scope_add_cleanup(&component->work->scope, &part->cleanup));
    part->record->loads++;
    return part->record->load_result;
}

static void follow(struct component *component, struct component *successor)
{
    (void)successor;
    record_of(component)->follows++;
}

static void release(struct component *component)
{
    record_of(component)->releases++;
}

static struct component *make(const char *name, struct record *record)
{
    static const struct component_kind kind = {"part", load, NULL, follow, release};
    struct part *part = component_create(&kind, sizeof *part, name);
    part->record = record;
    return &part->component;
}

FIBER_TEST(a_dependent_waits_for_its_dependency_and_goes_before_it)
{
    SUPERVISOR(supervisor);
    struct components all = {.supervisor = &supervisor};
    struct record upper = {0}, lower = {.outlives = &upper};
    struct component *top = make("top", &upper), *base = make("base", &lower);
    component_require(top, base);
    component_start(top, &all);
    assert_ok(fiber_sleep_until(fiber_after(MILLISECOND)));
    assert_int_equal(top->state, COMPONENT_PENDING);
    assert_string_equal(component_missing(top)->name, "part:base");

    component_start(base, &all);
    assert_ok(component_await(top, COMPONENT_BIT(COMPONENT_ACTIVE)));
    component_retire(base);
    assert_ok(fiber_sleep_until(fiber_after(MILLISECOND)));
    assert_int_equal(base->state, COMPONENT_ACTIVE);
    component_retire(top);
    component_dispose(base);
    assert_int_equal(lower.cleanups, 1);
    assert_true(list_is_empty(&all.all));
}

FIBER_TEST(a_failure_is_rolled_back_and_dependents_follow_the_successor)
{
    SUPERVISOR(supervisor);
    struct components all = {.supervisor = &supervisor};
    struct record upper = {0}, broken = {.load_result = -EACCES}, mended = {0};
    struct component *top = make("top", &upper), *old = make("base", &broken),
                     *new = make("base", &mended);
    component_require(top, old);
    component_start(top, &all);
    component_start(old, &all);
    assert_ok(component_await(old, COMPONENT_SETTLED));
    assert_int_equal(old->state, COMPONENT_FAILED);
    assert_string_equal(old->cause, error_text(-EACCES));
    assert_int_equal(broken.cleanups + broken.releases, 2);
    assert_int_equal(upper.loads, 0);

    component_start(new, &all);
    component_replace(old, new);
    assert_ok(component_await(top, COMPONENT_BIT(COMPONENT_ACTIVE)));
    assert_int_equal(upper.follows, 1);
    component_dispose(top);
    component_dispose(new);
    assert_int_equal(broken.releases, 1);
}

static int dispose(void *component)
{
    struct record *record = record_of(component);
    component_dispose(component);
    assert_int_equal(record->cleanups, 1);
    assert_int_equal(record->releases, 1);
    return 0;
}

static int await_failure(void *component)
{
    assert_int_equal(component_await(component, COMPONENT_BIT(COMPONENT_FAILED)), -ESHUTDOWN);
    return 0;
}

FIBER_TEST(disposal_runs_once_and_no_brief_state_is_missed)
{
    SUPERVISOR(supervisor);
    struct components all = {.supervisor = &supervisor};
    struct record record = {0};
    struct component *part = make("part", &record);
    component_start(part, &all);
    assert_ok(component_await(part, COMPONENT_BIT(COMPONENT_LOADING)));
    assert_int_equal(part->state, COMPONENT_ACTIVE);

    SCOPE(askers, SCOPE_FAIL_FAST, NEVER);
    spawn(await_failure, part);
    for (unsigned i = 0; i < 3; i++)
        spawn(dispose, part);
    assert_ok(scope_join(&askers));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_dependent_waits_for_its_dependency_and_goes_before_it),
        cmocka_unit_test(a_failure_is_rolled_back_and_dependents_follow_the_successor),
        cmocka_unit_test(disposal_runs_once_and_no_brief_state_is_missed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
