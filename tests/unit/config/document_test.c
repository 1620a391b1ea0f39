#include "tests/unit/support/unit.h"

#include "config/yaml/document.h"

#include <stdlib.h>

static void write_node(struct text *into, const struct node *node)
{
    if (node->kind != NODE_LIST && node->kind != NODE_MAP) {
        text_format(into, "%s", node->kind == NODE_SCALAR ? node->text : "NULL");
        return;
    }
    text_add(into, SLICE("("));
    for (const struct entry *entry = node->first; entry; entry = entry->next) {
        if (entry->key)
            text_format(into, "%s=", entry->key->text);
        write_node(into, entry->value);
        text_add(into, entry->next ? SLICE(" ") : SLICE(""));
    }
    text_add(into, SLICE(")"));
}

/* The outcome is the errors or, with none, the tree. */
static void assert_outcome_holds(struct slice yaml, const char *expected)
{
    ARENA(arena, 1024);
    DIAGNOSTICS(diagnostics);
    TEXT(outcome);
    const struct node *root = document_parse("f", yaml, &arena, &diagnostics);
    if (diagnostics.error_count)
        diagnostics_write_errors(&diagnostics, &outcome);
    else
        write_node(&outcome, root);
    if (!strstr(outcome.data, expected))
        fail_msg("\"%s\" does not hold \"%s\"", outcome.data, expected);
}

#define ASSERT_OUTCOME(yaml, expected) assert_outcome_holds(SLICE(yaml), expected)

TEST(own_keys_win_over_merged_ones_and_earlier_over_later)
{
    ASSERT_OUTCOME("- &a {x: 1, y: 1}\n- &b {y: 2, z: 2}\n- {<<: [*a, *b], x: 3}\n- *b",
                   "((x=1 y=1) (y=2 z=2) (x=3 y=1 z=2) (y=2 z=2))");
    ASSERT_OUTCOME("<<: 1", "f:1:5: << takes a map");
}

TEST(only_unquoted_emptiness_is_null)
{
    ASSERT_OUTCOME("{a: , b: ~, c: '', d: 'null'}", "(a=NULL b=NULL c= d=null)");
}

TEST(faults_in_the_tree_are_located)
{
    ASSERT_OUTCOME("a: 1\nb: 2\n'a': 3", "f:3:1: duplicate key \"a\": it is also on line 1");
    ASSERT_OUTCOME("a: &x [*x]", "f:1:8: *x needs an anchor");
    ASSERT_OUTCOME("[a]: 1", "f:1:1: a key must be text");
    ASSERT_OUTCOME("a: !include b", "f:1:4: the tag !include");
    ASSERT_OUTCOME("a: \"x\\0y\"", "f:1:4: text cannot hold a NUL");
}

TEST(the_environment_fills_in_text_and_never_structure)
{
    setenv("CONFIG_TEST_SET", "x}\nb: [${HOME}", 1);
    setenv("CONFIG_TEST_EMPTY", "", 1);
    ASSERT_OUTCOME("a: <${CONFIG_TEST_SET:-no}>", "(a=<x}\nb: [${HOME}>)");
    ASSERT_OUTCOME("a: ${CONFIG_TEST_UNSET:-1}${CONFIG_TEST_EMPTY:-2}${CONFIG_TEST_EMPTY}",
                   "(a=12)");
    ASSERT_OUTCOME("${KEY}: $${A} $5 $$", "(${KEY}=${A} $5 $$)");
    ASSERT_OUTCOME("a: ${CONFIG_TEST_UNSET}", "f:1:4: the environment variable CONFIG_TEST_UNSET");
    ASSERT_OUTCOME("a: ${A", "never closed");
    ASSERT_OUTCOME("a: ${A-b}", "write ${NAME} or");
    ASSERT_OUTCOME("a: ${A:-${B}}", "cannot hold another");
    ASSERT_OUTCOME("a: [${A}]", "needs quotes");
}

TEST(files_are_read_as_editors_save_them)
{
    ASSERT_OUTCOME("\xef\xbb\xbfk: 1\r\nl: 2\r\n", "(k=1 l=2)");
    ASSERT_OUTCOME("\xff\xfek\0:\0 \0\xe9\0", "(k=é)");
    ASSERT_OUTCOME("\0k\0:\0 \0\xe9", "(k=é)");
    ASSERT_OUTCOME("---\nk: 1\n---\n", "(k=1)");
}

TEST(files_that_cannot_be_read_say_what_to_change)
{
    ASSERT_OUTCOME("a:\n\tb: 1", "f:2:1: not valid YAML");
    ASSERT_OUTCOME("a:\n\tb: 1", "not tabs");
    ASSERT_OUTCOME("a: 1\nb: caf\xe9 noir\n", "f:2:8: invalid trailing UTF-8");
    ASSERT_OUTCOME("a:\n\u00a0b: 1", "f:2:1: this holds a no-break space");
    ASSERT_OUTCOME("```yaml\na: 1\n```", "Markdown fence");
    ASSERT_OUTCOME("", "f:1:1: the file is empty");
    ASSERT_OUTCOME("# nothing\n", "f:1:1: the file is empty");
    ASSERT_OUTCOME("a: 1\n---\nb: 2", "f:3:1: a second document");
}

TEST(depth_and_aliases_are_capped)
{
    TEXT(deep);
    for (int i = 0; i < 1000; i++)
        text_add(&deep, SLICE("{a: "));
    assert_outcome_holds(text_slice(&deep), "nested too deeply");

    TEXT(doubling);
    text_add(&doubling, SLICE("- &n0 x\n"));
    for (int i = 0; i < 70; i++)
        text_format(&doubling, "- &n%d [*n%d, *n%d]\n", i + 1, i, i);
    assert_outcome_holds(text_slice(&doubling), "too many values");
}

TEST(what_is_no_readable_file_is_named)
{
    static const char *const cases[][2] = {
        {"/", "/: cannot read it: "},
        {"/no/such.yaml", "/no/such.yaml: cannot read it: "},
        {"/dev/zero", "/dev/zero: the file is larger than 16 MiB"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        DIAGNOSTICS(diagnostics);
        TEXT(bytes);
        TEXT(lines);
        assert_false(document_read(cases[i][0], &bytes, &diagnostics));
        diagnostics_write_errors(&diagnostics, &lines);
        assert_true(slice_starts_with(text_slice(&lines), slice_of(cases[i][1])));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(own_keys_win_over_merged_ones_and_earlier_over_later),
        cmocka_unit_test(only_unquoted_emptiness_is_null),
        cmocka_unit_test(faults_in_the_tree_are_located),
        cmocka_unit_test(the_environment_fills_in_text_and_never_structure),
        cmocka_unit_test(files_are_read_as_editors_save_them),
        cmocka_unit_test(files_that_cannot_be_read_say_what_to_change),
        cmocka_unit_test(depth_and_aliases_are_capped),
        cmocka_unit_test(what_is_no_readable_file_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
