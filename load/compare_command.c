#include "load/compare_command.h"

#include "base/exit.h"
#include "base/log.h"
#include "base/memory.h"
#include "config/value/units.h"
#include "load/compare/report.h"
#include "load/util/output.h"

#include <stdio.h>

struct compare_options {
    ARRAY_OF(const char *) after, rules;
    const char *json_file;
};

static const struct flag flags[] = {
    FLAG("vs", "AFTER...", &value_text, struct compare_options, after,
         "The results to compare with the first ones; three or more a side", .repeatable = true,
         .takes_operands = true),
    FLAG("fail-if", "CHANGE", &value_text, struct compare_options, rules,
         "Exit with 3 on evidence of a change such as 'p99>+5%' or 'rate<-5%'", .repeatable = true),
    FLAG("json", "FILE", &value_text, struct compare_options, json_file,
         "Write the comparison as JSON; - is standard output"),
    {0},
};

static const struct example examples[] = {
    {"weft compare old-*.json --vs new-*.json", "What changed, and how sure that is"},
    {"weft compare old-*.json --vs new-*.json --fail-if 'p99>+5%'", "Fail a build on a regression"},
    {0},
};

static const struct syntax syntax = {
    .name = "compare",
    .summary = "Compare two sets of load results, with confidence intervals",
    .usage = "BEFORE... --vs AFTER...",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .flags = flags,
    .options_size = sizeof(struct compare_options),
    .examples = examples,
};

static const char *const usual_measures[] = {"rate", "error_rate", "p50", "p90", "p99", "p99.9"};

struct compare_state {
    struct run_sets runs;
    struct compare_report report;
    struct metric_scopes names;
    struct arena arena;
    struct problem problem;
};

static void compare_state_release(struct compare_state *state)
{
    free(state->report.details.items);
    run_sets_release(&state->runs);
    arena_release(&state->arena);
}

/* Adds the measure to the report unless it is there. Returns its index. */
static int include_measure(struct compare_state *state, const char *name)
{
    struct compare_report *report = &state->report;
    for (size_t i = 0; i < report->measures.count; i++)
        if (strcmp(report->measures.items[i].metric.name, name) == 0)
            return (int)i;
    struct metric_ref *metric = &report->measures.items[report->measures.count].metric;
    struct suggestion suggestion = {.word = name};
    if (!metric_ref_find(metric, name, &state->names, &state->arena, &suggestion))
        return problem_set(&state->problem, -EINVAL, "--fail-if: unknown name %s; did you mean %s?",
                           name, suggestion.best ? suggestion.best : "one such as p99 or rate");
    if (metric->kind > METRIC_REF_STREAM_RATE && !metric->measure)
        return problem_set(&state->problem, -EINVAL,
                           "--fail-if: %s is a count; compare a time, rate or error_rate", name);
    return (int)report->measures.count++;
}

/* ">+5%", ">5%" or "<-5%". */
static bool parse_limit(struct regression_limit *rule, const char *text)
{
    rule->direction = *text == '>' ? 1 : -1;
    struct slice amount = slice_trim(slice_after(slice_of(text), 1));
    bool has_sign = slice_starts_with(amount, rule->direction > 0 ? SLICE("+") : SLICE("-"));
    if ((!has_sign && rule->direction < 0) || !amount.size || amount.data[amount.size - 1] != '%')
        return false;
    amount = slice_after(slice_first(amount, amount.size - 1), has_sign);
    if (number_parse(amount, &rule->limit, &(struct problem){0}) < 0)
        return false;
    rule->limit /= 100;
    return true;
}

static int add_fail_if(struct compare_state *state, const char *text)
{
    struct regression_limit *rule = &state->report.rules.items[state->report.rules.count++];
    size_t size = strcspn(text, "<>");
    struct slice name = slice_trim((struct slice){text, size});
    if (!name.size || !parse_limit(rule, text + size))
        return problem_set(&state->problem, -EINVAL,
                           "--fail-if: \"%s\" is not a change such as 'p99>+5%%' or 'rate<-5%%'",
                           text);
    int index = include_measure(state, must(arena_string(&state->arena, name)));
    TRY(index);
    rule->text = text;
    rule->compared = &state->report.measures.items[index];
    return 0;
}

static int choose_measures(struct compare_state *state, const struct compare_options *options)
{
    struct compare_report *report = &state->report;
    size_t room = COUNT_OF(usual_measures) + options->rules.count;
    report->measures.items = must(arena_array(&state->arena, room, sizeof(struct metric_change)));
    report->rules.items = must(arena_array(&state->arena, room, sizeof(struct regression_limit)));
    state->names = metric_scopes_of(state->runs.sides[SIDE_BEFORE].items[0].result, &state->arena);
    for (size_t i = 0; i < COUNT_OF(usual_measures); i++)
        TRY(include_measure(state, usual_measures[i]));
    for (size_t i = 0; i < options->rules.count; i++)
        TRY(add_fail_if(state, options->rules.items[i]));
    return 0;
}

static int conduct(struct compare_state *state, const struct arguments *arguments)
{
    const struct compare_options *options = arguments->options;
    if (!flag_given(arguments, "vs"))
        return problem_set(&state->problem, -EINVAL,
                           "missing --vs between the two sets of results");
    TRY(run_sets_read(&state->runs, SIDE_BEFORE, arguments->operands.items,
                      arguments->operands.count, &state->problem));
    TRY(run_sets_read(&state->runs, SIDE_AFTER, options->after.items, options->after.count,
                      &state->problem));
    if (options->json_file && run_sets_include(&state->runs, options->json_file))
        return problem_set(&state->problem, -EINVAL, "--json: %s is one of the results",
                           options->json_file);
    state->report.runs = &state->runs;
    TRY(choose_measures(state, options));
    for (size_t i = 0; i < state->report.measures.count; i++)
        TRY(metric_change_measure(&state->report.measures.items[i], &state->runs,
                                  state->report.measures.count, &state->problem));
    state->report.details = compare_details_of(&state->runs, &state->names, &state->arena);
    return 0;
}

static int publish(const struct compare_report *report, const struct output *json)
{
    TEXT(table);
    compare_report_write_text(&table, report);
    (void)fputs(must(table.data), json->kind == OUTPUT_STANDARD ? stderr : stdout);
    if (json->kind == OUTPUT_CLOSED)
        return 0;
    TEXT(text);
    compare_report_write_json(&text, report);
    return text.failed ? -ENOMEM : output_write(json, text_slice(&text));
}

static int run(const struct arguments *arguments)
{
    const struct compare_options *options = arguments->options;
    AT_EXIT(compare_state_release) struct compare_state state = {0};
    if (conduct(&state, arguments) < 0)
        return usage_error(arguments, "%s", state.problem.text);

    AT_EXIT(output_close) struct output json = {0};
    int error = options->json_file ? output_open(&json, options->json_file) : 0;
    if (error < 0)
        return usage_error(arguments, "--json: cannot write %s: %s", options->json_file,
                           error_text(error));
    error = publish(&state.report, &json);
    if (error < 0) {
        log_error("cannot write %s: %s", options->json_file, error_text(error));
        return EXIT_STATUS_FAILED;
    }
    for (size_t i = 0; i < state.report.rules.count; i++)
        if (regression_limit_fails(&state.report.rules.items[i]))
            return EXIT_STATUS_TRIPPED;
    return EXIT_STATUS_OK;
}

const struct command compare_command = {&syntax, run};
