#include "tests/unit/support/unit.h"

#include "base/clock.h"
#include "config/cli/help.h"
#include "config/common/runtime.h"

#include <stdlib.h>

struct options {
    uint64_t connections, duration_ns;
    ARRAY_OF(const char *) headers;
    bool insecure;
    unsigned workers;
    enum io_backend io;
};

static const struct flag flags[] = {
    FLAG("connections", "N", VALUE_COUNT(1, 5000), struct options, connections, "How many",
         .letter = 'c', .fallback = "10"),
    FLAG("duration", "D", &value_seconds, struct options, duration_ns, "How long", .letter = 'd'),
    FLAG("header", "LINE", &value_text, struct options, headers, "Add one", .letter = 'H',
         .repeatable = true),
    SWITCH("insecure", struct options, insecure, "Trust anyone", .letter = 'k'),
    WORKERS_FLAG(struct options, workers),
    IO_FLAG(struct options, io),
    {0},
};

static const struct example examples[] = {{"weft try here", "Try it"}, {0}};

static const struct syntax syntax = {
    "try", "Try things", "URL", 1, 2, flags, sizeof(struct options), examples,
};

#define WORDS(...) ((char *[]){__VA_ARGS__, NULL})

#define PARSED(arguments, ...)                             \
    AT_EXIT(arguments_release) struct arguments arguments; \
    assert_int_equal(                                      \
        arguments_parse(&(arguments), &syntax, WORDS(__VA_ARGS__), &(struct problem){0}), 0)

static void assert_refused(char *const *words, const char *message)
{
    AT_EXIT(arguments_release) struct arguments arguments;
    struct problem problem;
    assert_int_equal(arguments_parse(&arguments, &syntax, words, &problem), -EINVAL);
    assert_string_equal(problem.text, message);
}

TEST(every_spelling_works_on_either_side_of_operands)
{
    PARSED(arguments, "-kc2k", "-H", "a", "url", "--header=b=c", "-d", "3", "--header", "-d", "--",
           "-k");
    const struct options *options = arguments.options;
    assert_true(options->insecure);
    assert_int_equal(options->connections, 2000);
    assert_int_equal(options->duration_ns, 3 * SECOND);
    assert_int_equal(options->headers.count, 3);
    assert_string_equal(options->headers.items[1], "b=c");
    assert_string_equal(options->headers.items[2], "-d");
    assert_int_equal(arguments.operands.count, 2);
    assert_string_equal(arguments.operands.items[1], "-k");
}

TEST(a_default_does_not_count_as_given)
{
    PARSED(arguments, "url", "-d1");
    assert_int_equal(((struct options *)arguments.options)->connections, 10);
    assert_false(flag_given(&arguments, "connections"));
    assert_true(flag_given(&arguments, "duration"));
}

TEST(bad_usage_names_the_flag)
{
    assert_refused(WORDS("--conections=1"),
                   "unknown flag --conections; did you mean --connections?");
    assert_refused(WORDS("-header"), "unknown flag -header; did you mean --header?");
    assert_refused(WORDS("-z"), "unknown flag -z");
    assert_refused(WORDS("-c"), "-c needs a value: N");
    assert_refused(WORDS("--header", "--insecure"), "--header needs a value: LINE");
    assert_refused(WORDS("-c0"), "-c: \"0\" is too small: the least is 1");
    assert_refused(WORDS("--io=urng"),
                   "--io: \"urng\" is not auto, uring or epoll; did you mean \"uring\"?");
    assert_refused(WORDS("--workers=257"),
                   "--workers: \"257\" is neither auto nor a number from 1 to 256");
    assert_refused(WORDS("-k"), "missing URL");
    assert_refused(WORDS("a", "b", "c"), "unexpected argument \"c\"");
}

TEST(a_bad_variable_is_refused_unless_its_flag_is_given)
{
    setenv("WEFT_WORKERS", "many", 1);
    assert_refused(WORDS("url"),
                   "WEFT_WORKERS: \"many\" is neither auto nor a number from 1 to 256");
    PARSED(arguments, "url", "--workers", "3");
    assert_int_equal(((struct options *)arguments.options)->workers, 3);
    unsetenv("WEFT_WORKERS");
}

static int exit_with_connections(const struct arguments *arguments)
{
    return (int)((const struct options *)arguments->options)->connections;
}

static const struct command commands[] = {{&syntax, exit_with_connections}, {0}};
static const struct topic topics[] = {{0}};
static const struct program program = {"A test", "weft 0", "a build", commands, topics};

TEST(the_exit_status_is_the_commands_unless_it_never_ran)
{
    assert_int_equal(program_run(&program, WORDS("weft", "try", "url", "-c7")), 7);
    assert_int_equal(program_run(&program, WORDS("weft", "try", "-h")), 0);
    assert_int_equal(program_run(&program, WORDS("weft", "--version")), 0);
    assert_int_equal(program_run(&program, WORDS("weft", "try")), 2);
    assert_int_equal(program_run(&program, WORDS("weft", "tyr")), 2);
    assert_int_equal(program_run(&program, WORDS("weft", "help", "nothing")), 2);
}

TEST(help_and_the_reference_come_from_the_table)
{
    TEXT(help);
    help_write_command(&help, &syntax);
    assert_non_null(strstr(help.data, "  -c, --connections N       How many (default: 10)\n"));
    assert_non_null(strstr(help.data, "  # Try it\n  weft try here\n"));
    TEXT(reference);
    help_write_reference(&reference, &program);
    assert_non_null(strstr(reference.data, "| `--io auto\\|uring\\|epoll` |"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_works_on_either_side_of_operands),
        cmocka_unit_test(a_default_does_not_count_as_given),
        cmocka_unit_test(bad_usage_names_the_flag),
        cmocka_unit_test(a_bad_variable_is_refused_unless_its_flag_is_given),
        cmocka_unit_test(the_exit_status_is_the_commands_unless_it_never_ran),
        cmocka_unit_test(help_and_the_reference_come_from_the_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
