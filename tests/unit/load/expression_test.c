#include "base/text.h"
#include "load/expr/expression.h"
#include "tests/unit/support/unit.h"

static const char *const variables[][2] = {
    {"state", "done"},
    {"count", "12"},
    {"empty", ""},
    {"nothing", "null"},
    {"zero", "0.0"},
    {"ready", "true"},
    {"user-id", "9007199254740993"},
    {"a b", "it's"},
    {"absent", NULL},
};

static bool resolve(__attribute__((unused)) void *context, struct expression_name *name)
{
    for (; name->slot < COUNT_OF(variables); name->slot++) {
        if (strcmp(name->text, variables[name->slot][0]) == 0)
            return true;
        suggestion_offer(&name->suggestion, variables[name->slot][0]);
    }
    return false;
}

static struct term fetch(__attribute__((unused)) void *context, unsigned slot)
{
    return variables[slot][1] ? term_of_text(slice_of(variables[slot][1])) : (struct term){0};
}

static bool holds(const char *text)
{
    ARENA(arena, 256);
    struct problem problem;
    const struct expression *expression = expression_compile(text, resolve, NULL, &arena, &problem);
    if (!expression)
        fail_msg("%s", problem.text);
    return expression_holds(expression, fetch, NULL);
}

static void assert_refused(const char *text, const char *words)
{
    ARENA(arena, 256);
    struct problem problem;
    assert_null(expression_compile(text, resolve, NULL, &arena, &problem));
    if (!strstr(problem.text, words))
        fail_msg("%s", problem.text);
}

TEST(operators_bind_as_usual)
{
    assert_true(holds("1 + 2 * 3 == 7 and (1+2)*3 == 9 and 8-2-1 == 5 and -2 * -3 >= 6"));
    assert_true(holds("true || false && false"));
    assert_true(holds("not count < 5 and !empty"));
    assert_false(holds("not ready or count <= 11"));
}

TEST(units_scale_numbers)
{
    assert_true(holds("1500ms == 1.5s and 1m30s == 90s and 10k == 10000 and 0.7% == 7 / 1000"));
}

TEST(text_compares_as_a_number_if_it_looks_like_one)
{
    assert_true(holds("count > 9 and count > '9' and count == 12.0 and ready == true"));
    assert_true(holds("state == \"done\" and state contains 'on' and `a b` == 'it\\'s'"));
    assert_false(holds("state > 5 or state <= 5 or user-id == '9007199254740992'"));
}

TEST(a_lone_name_holds_if_it_has_a_value)
{
    assert_true(holds("state and count and ready"));
    assert_false(holds("empty or nothing or zero or absent or false"));
}

TEST(a_missing_value_only_differs)
{
    assert_true(holds("absent != 'done'"));
    assert_false(holds("absent == absent or absent < 1 or absent + 1 > 0 or absent contains ''"));
}

TEST(an_unknown_number_decides_nothing)
{
    assert_false(holds("1 / 0 > 1 or not 1 / 0 > 1"));
    assert_true(holds("1 / 0 > 1 or ready"));
}

TEST(mistakes_say_where_they_are)
{
    assert_refused("ready and stat", "character 11 of \"ready and stat\": unknown name stat; did "
                                     "you mean state?");
    assert_refused("", "expected a name");
    assert_refused("(ready", "expected a )");
    assert_refused("state == 'done\\", "never closed");
    assert_refused("count = 1", "the comparisons are");
    assert_refused("count < 5x", "5x is not a number");
    assert_refused("1 < count < 20", "true or false");
    assert_refused("ready ready", "expected an operator");
}

TEST(depth_is_bounded)
{
    const char *const pieces[] = {"(", "!", "-", "1+"};
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        TEXT(text);
        while (text.size < 10000)
            text_add(&text, slice_of(pieces[i]));
        assert_refused(text.data, "deep");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_bind_as_usual),
        cmocka_unit_test(units_scale_numbers),
        cmocka_unit_test(text_compares_as_a_number_if_it_looks_like_one),
        cmocka_unit_test(a_lone_name_holds_if_it_has_a_value),
        cmocka_unit_test(a_missing_value_only_differs),
        cmocka_unit_test(an_unknown_number_decides_nothing),
        cmocka_unit_test(mistakes_say_where_they_are),
        cmocka_unit_test(depth_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
