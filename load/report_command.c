#include "load/report_command.h"

#include "base/log.h"
#include "base/memory.h"
#include "load/report/publish.h"
#include "load/result/merge.h"
#include "load/result/result_json.h"
#include "load/result/result_read.h"
#include "load/result/threshold.h"

struct report_options {
    struct publish_options publish;
    ARRAY_OF(const char *) thresholds;
    bool force;
};

struct report {
    const struct report_options *options;
    struct publisher publisher;
    ARRAY_OF(struct merge_input) inputs; /* the first becomes the whole */
    struct sweep sweep;                  /* in their place, if the only input is one */
    json_t *sweep_document;
    struct arena arena;
    struct problem problem;
};

static void report_release(struct report *report)
{
    for (size_t i = 0; i < report->inputs.count; i++)
        result_destroy(report->inputs.items[i].result);
    sweep_release(&report->sweep);
    json_decref(report->sweep_document);
    publisher_close(&report->publisher);
    arena_release(&report->arena);
}

static bool holds_results(const char *path)
{
    json_auto_t *document = result_document_load(path, &(struct problem){0});
    return is_sweep_document(document) || is_result_file(path);
}

static int open_outputs(struct report *report)
{
    TRY(publisher_open(&report->publisher, &report->options->publish, &report->problem));
    for (enum rendering i = 0; i < RENDERING_COUNT && !report->options->force; i++) {
        const struct output *output = &report->publisher.outputs[i];
        if (output->kind == OUTPUT_FILE && holds_results(output->path))
            return problem_set(&report->problem, -EEXIST,
                               "%s holds a result; give --force to overwrite it",
                               report->options->publish.paths[i]);
    }
    return 0;
}

static int read_sweep(struct report *report, json_t *document, const char *path, size_t input_count)
{
    if (input_count > 1)
        return problem_set(&report->problem, -EINVAL, "%s is a sweep, which cannot be merged",
                           path);
    if (report->options->publish.paths[RENDERING_HLOG])
        return problem_set(&report->problem, -EINVAL, "%s is a sweep, and --hlog is for one run",
                           path);
    report->sweep_document = json_incref(document);
    return sweep_from_json(&report->sweep, document, path, &report->problem);
}

static int read_inputs(struct report *report, const char *const *paths, size_t count)
{
    report->inputs.items = must(arena_array(&report->arena, count, sizeof *report->inputs.items));
    for (size_t i = 0; i < count; i++) {
        json_auto_t *document = result_document_load(paths[i], &report->problem);
        if (is_sweep_document(document))
            return read_sweep(report, document, paths[i], count);
        struct result *result =
            document ? result_from_json(document, paths[i], &report->problem) : NULL;
        if (!result)
            return -EINVAL;
        report->inputs.items[report->inputs.count++] = (struct merge_input){paths[i], result};
    }
    return count > 1 ? results_merge(report->inputs.items, count, &report->problem) : 0;
}

/* Replaces the result's verdicts; on failure, with none. */
static int evaluate(struct report *report, struct result *result, const char *const *texts,
                    size_t count)
{
    struct metric_scopes names = metric_scopes_of(result, &report->arena);
    const struct threshold **thresholds =
        must(arena_array(&report->arena, count + 1, sizeof(struct threshold *)));
    result->threshold_results.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct problem why;
        if (!(thresholds[i] = threshold_compile(texts[i], &names, &report->arena, &why)))
            return problem_set(&report->problem, -EINVAL, "threshold \"%s\": %s", texts[i],
                               why.text);
    }
    if (count > 0)
        thresholds_evaluate(thresholds, count, result->phases.items, result->phases.count, result);
    return 0;
}

/* A verdict on one input says nothing of the whole. */
static void evaluate_again(struct report *report, struct result *result)
{
    size_t count = result->threshold_results.count;
    const char **texts = must(arena_array(&report->arena, count + 1, sizeof *texts));
    for (size_t i = 0; i < count; i++)
        texts[i] = result->threshold_results.items[i].threshold;
    if (evaluate(report, result, texts, count) < 0)
        log_warning("the runs' own thresholds are left out: %s", report->problem.text);
}

static int evaluate_sweep(struct report *report)
{
    const struct report_options *options = report->options;
    for (size_t i = 0; i < report->sweep.count && options->thresholds.count > 0; i++) {
        struct result *result = report->sweep.runs[i].result;
        TRY(evaluate(report, result, options->thresholds.items, options->thresholds.count));
        result_put_thresholds(result->document, result);
    }
    return 0;
}

static int prepare(struct report *report, const struct arguments *arguments)
{
    const struct report_options *options = report->options;
    TRY(open_outputs(report));
    TRY(read_inputs(report, arguments->operands.items, arguments->operands.count));
    if (report->sweep.name)
        return evaluate_sweep(report);
    struct result *whole = report->inputs.items[0].result;
    if (options->thresholds.count > 0)
        return evaluate(report, whole, options->thresholds.items, options->thresholds.count);
    if (report->inputs.count > 1)
        evaluate_again(report, whole);
    return 0;
}

static json_t *document_of(const struct report *report, const struct result *whole)
{
    if (report->inputs.count > 1)
        return result_to_json(whole);
    if (report->options->thresholds.count > 0)
        result_put_thresholds(whole->document, whole);
    return json_incref(whole->document);
}

/* Only what this command's own flags ask for counts, and not how the runs ended. */
static int conclude(const struct report *report, const struct sweep *sweep, const json_t *document)
{
    const struct report_options *options = report->options;
    if (publish_document(&report->publisher, sweep, document) < 0)
        return EXIT_STATUS_FAILED;
    for (size_t i = 0; i < sweep->count; i++) {
        const struct result *result = sweep->runs[i].result;
        if ((options->thresholds.count > 0 && !result_meets_thresholds(result)) ||
            (options->publish.fails_on_warning && result->warning_count > 0))
            return EXIT_STATUS_TRIPPED;
    }
    return EXIT_STATUS_OK;
}

static int run(const struct arguments *arguments)
{
    AT_EXIT(report_release) struct report report = {.options = arguments->options};
    if (prepare(&report, arguments) < 0) {
        log_error("%s", report.problem.text);
        return EXIT_STATUS_USAGE;
    }
    if (report.sweep.name)
        return conclude(&report, &report.sweep, report.sweep_document);
    struct result *whole = report.inputs.items[0].result;
    bool is_partial = result_warn_of_missing_shards(whole);
    json_auto_t *document = document_of(&report, whole);
    int status = conclude(&report, &(struct sweep){.runs[0].result = whole, .count = 1}, document);
    return is_partial ? EXIT_STATUS_FAILED : status;
}

#define OPTION(name, placeholder, type, ...) \
    FLAG(name, placeholder, type, struct report_options, __VA_ARGS__)

static const struct flag flags[] = {
    OPTION("json", "FILE", &value_path, publish.paths[RENDERING_JSON],
           "Write the merged result; - is standard output"),
    OPTION("html", "FILE", &value_path, publish.paths[RENDERING_HTML],
           "Write a page that works offline"),
    OPTION("hlog", "FILE", &value_path, publish.paths[RENDERING_HLOG], "Write an HdrHistogram log"),
    OPTION("junit", "FILE", &value_path, publish.paths[RENDERING_JUNIT],
           "Write the verdicts as JUnit XML"),
    OPTION("markdown", "FILE", &value_path, publish.paths[RENDERING_MARKDOWN],
           "Write a summary in Markdown"),
    SWITCH("fail-on-warning", struct report_options, publish.fails_on_warning,
           "Exit with status 3 if the result has a warning"),
    OPTION("threshold", "'p99<50ms'", &value_text, thresholds, "Exit with 3 unless this holds",
           .repeatable = true),
    SWITCH("latency", struct report_options, publish.spectrum,
           "Print the full spectrum of percentiles"),
    SWITCH("force", struct report_options, force, "Overwrite a file that holds a result"),
    {0},
};

static const struct example examples[] = {
    {"weft report run.json --html run.html", "A page from a saved result"},
    {"weft report shard-0.json shard-1.json --json whole.json --threshold 'p99<50ms'",
     "Merge the shards of a run, and judge the whole"},
    {0},
};

static const struct syntax report_syntax = {
    .name = "report",
    .summary = "Merge results of weft load, render them and apply thresholds",
    .usage = "RESULT...",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .flags = flags,
    .options_size = sizeof(struct report_options),
    .examples = examples,
};

const struct command report_command = {&report_syntax, run};
