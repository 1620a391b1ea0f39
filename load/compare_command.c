#include "load/compare_command.h"

#include "base/exit.h"
#include "base/log.h"
#include "base/memory.h"
#include "config/value/units.h"
#include "load/compare/report.h"
#include "load/util/output.h"

#include <math.h>
#include <stdio.h>

struct compare_options {
    ARRAY_OF(const char *) after, gates;
    const char *json_file;
};

static const struct flag flags[] = {
    FLAG("vs", "AFTER...", &value_text, struct compare_options, after,
         "The results to compare with the first ones; three or more a side", .repeatable = true,
         .takes_operands = true),
    FLAG("fail-if", "CHANGE", &value_text, struct compare_options, gates,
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

struct study {
    struct run_sets runs;
    struct findings findings;
    struct criterion_names names;
    struct arena arena;
    struct problem problem;
};

static void study_release(struct study *study)
{
    run_sets_release(&study->runs);
    arena_release(&study->arena);
}

/* Adds the measure to the report unless it is there. Returns its index. */
static int include_measure(struct study *study, const char *name)
{
    struct findings *findings = &study->findings;
    for (size_t i = 0; i < findings->measures.count; i++)
        if (strcmp(findings->measures.items[i].figure.name, name) == 0)
            return (int)i;
    struct figure *figure = &findings->measures.items[findings->measures.count].figure;
    struct suggestion suggestion = {.word = name};
    if (!figure_find(figure, name, &study->names, &study->arena, &suggestion))
        return problem_set(&study->problem, -EINVAL, "--fail-if: unknown name %s; did you mean %s?",
                           name, suggestion.best ? suggestion.best : "one such as p99 or rate");
    if (figure->kind > FIGURE_RATE)
        return problem_set(&study->problem, -EINVAL,
                           "--fail-if: %s is a count; compare a time, rate or error_rate", name);
    return (int)findings->measures.count++;
}

/* ">+5%", ">5%" or "<-5%". */
static bool parse_limit(struct gate *gate, const char *text)
{
    gate->direction = *text == '>' ? 1 : -1;
    struct slice amount = slice_trim(slice_after(slice_of(text), 1));
    bool has_sign = slice_starts_with(amount, gate->direction > 0 ? SLICE("+") : SLICE("-"));
    if ((!has_sign && gate->direction < 0) || !amount.size || amount.data[amount.size - 1] != '%')
        return false;
    amount = slice_after(slice_first(amount, amount.size - 1), has_sign);
    if (number_parse(amount, &gate->limit, &(struct problem){0}) < 0)
        return false;
    gate->limit /= 100;
    return true;
}

static int add_gate(struct study *study, const char *text)
{
    struct gate *gate = &study->findings.gates.items[study->findings.gates.count++];
    size_t size = strcspn(text, "<>");
    struct slice name = slice_trim((struct slice){text, size});
    if (!name.size || !parse_limit(gate, text + size))
        return problem_set(&study->problem, -EINVAL,
                           "--fail-if: \"%s\" is not a change such as 'p99>+5%%' or 'rate<-5%%'",
                           text);
    int index = include_measure(study, must(arena_string(&study->arena, name)));
    TRY(index);
    gate->text = text;
    gate->finding = &study->findings.measures.items[index];
    return 0;
}

/* A percentile is known to a bucket, and what comes from counting to one op. */
static double resolution_of(const struct figure *figure, struct reading reading)
{
    if (figure->kind == FIGURE_PERCENTILE)
        return 1.0 / (1 << HISTOGRAM_STEP_BITS);
    return figure_measure(figure) == MEASURE_TIME ? 0 : 1 / (double)reading.ops;
}

static int add_side(struct study *study, const struct finding *finding, enum side side,
                    struct comparison *comparison)
{
    size_t count = study->runs.sides[side].count;
    double *values = must(arena_array(&study->arena, count, sizeof *values));
    for (size_t i = 0; i < count; i++) {
        const struct saved_run *run = &study->runs.sides[side].items[i];
        struct reading reading =
            figure_read(&finding->figure, run->result->phases.items, run->result->phases.count);
        if (isnan(reading.value) || (finding_is_ratio(finding) && reading.value <= 0))
            return problem_set(&study->problem, -EINVAL, "%s has no %s above 0 to compare",
                               run->path, finding->figure.name);
        values[i] = reading.value;
        comparison->resolution =
            fmax(comparison->resolution, resolution_of(&finding->figure, reading));
    }
    *(side == SIDE_BEFORE ? &comparison->before : &comparison->after) =
        (struct sample){values, count};
    return 0;
}

static int measure(struct study *study, struct finding *finding)
{
    struct comparison comparison = {
        .scale = finding_is_ratio(finding) ? SCALE_RATIO : SCALE_DIFFERENCE,
        .measure_count = study->findings.measures.count,
    };
    TRY(add_side(study, finding, SIDE_BEFORE, &comparison));
    TRY(add_side(study, finding, SIDE_AFTER, &comparison));
    finding->change = change_between(&comparison);
    return 0;
}

static int choose_measures(struct study *study, const struct compare_options *options)
{
    struct findings *findings = &study->findings;
    size_t room = COUNT_OF(usual_measures) + options->gates.count;
    findings->measures.items = must(arena_array(&study->arena, room, sizeof(struct finding)));
    findings->gates.items = must(arena_array(&study->arena, room, sizeof(struct gate)));
    study->names =
        criterion_names_in(study->runs.sides[SIDE_BEFORE].items[0].result, &study->arena);
    for (size_t i = 0; i < COUNT_OF(usual_measures); i++)
        TRY(include_measure(study, usual_measures[i]));
    for (size_t i = 0; i < options->gates.count; i++)
        TRY(add_gate(study, options->gates.items[i]));
    return 0;
}

static int conduct(struct study *study, const struct arguments *arguments)
{
    const struct compare_options *options = arguments->options;
    if (!flag_given(arguments, "vs"))
        return problem_set(&study->problem, -EINVAL,
                           "missing --vs between the two sets of results");
    TRY(run_sets_read(&study->runs, SIDE_BEFORE, arguments->operands.items,
                      arguments->operands.count, &study->problem));
    TRY(run_sets_read(&study->runs, SIDE_AFTER, options->after.items, options->after.count,
                      &study->problem));
    if (options->json_file && run_sets_include(&study->runs, options->json_file))
        return problem_set(&study->problem, -EINVAL, "--json: %s is one of the results",
                           options->json_file);
    study->findings.runs = &study->runs;
    TRY(choose_measures(study, options));
    for (size_t i = 0; i < study->findings.measures.count; i++)
        TRY(measure(study, &study->findings.measures.items[i]));
    return 0;
}

static int publish(const struct findings *findings, const struct output *json)
{
    TEXT(table);
    findings_write_text(&table, findings);
    (void)fputs(must(table.data), json->kind == OUTPUT_STANDARD ? stderr : stdout);
    if (json->kind == OUTPUT_CLOSED)
        return 0;
    TEXT(text);
    findings_write_json(&text, findings);
    return text.failed ? -ENOMEM : output_write(json, text_slice(&text));
}

static int run(const struct arguments *arguments)
{
    const struct compare_options *options = arguments->options;
    AT_EXIT(study_release) struct study study = {0};
    if (conduct(&study, arguments) < 0)
        return usage_error(arguments, "%s", study.problem.text);

    AT_EXIT(output_close) struct output json = {0};
    int error = options->json_file ? output_open(&json, options->json_file) : 0;
    if (error < 0)
        return usage_error(arguments, "--json: cannot write %s: %s", options->json_file,
                           error_text(error));
    error = publish(&study.findings, &json);
    if (error < 0) {
        log_error("cannot write %s: %s", options->json_file, error_text(error));
        return EXIT_STATUS_FAILED;
    }
    for (size_t i = 0; i < study.findings.gates.count; i++)
        if (gate_trips(&study.findings.gates.items[i]))
            return EXIT_STATUS_TRIPPED;
    return EXIT_STATUS_OK;
}

const struct command compare_command = {&syntax, run};
