#include "load/load_command.h"

#include "base/log.h"
#include "base/memory.h"
#include "load/observe/observation.h"
#include "load/plan/dry_run.h"
#include "load/plan/replay_plan.h"
#include "load/plan/settings.h"
#include "load/result/result_json.h"
#include "load/result/result_read.h"
#include "load/result/threshold.h"
#include "load/run.h"
#include "load/util/printable.h"

/* What the runs of one command share. */
struct session {
    const struct arguments *arguments;
    struct publisher publisher;
    struct observation observation;
    struct sweep sweep;
    struct arena arena;
};

static void session_release(struct session *session)
{
    sweep_release(&session->sweep);
    observation_release(&session->observation);
    publisher_close(&session->publisher);
    arena_release(&session->arena);
}

static int protect_inputs(const struct load_plan *plan, const struct publisher *publisher,
                          struct problem *problem)
{
    const struct workload_config *config = &plan->config;
    const char *const paths[] = {plan->options->file, plan->options->replay.path, config->tls.ca,
                                 config->tls.cert, config->tls.key};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        TRY(publisher_protect(publisher, paths[i], problem));
    for (size_t i = 0; i < config->tables.count; i++)
        TRY(publisher_protect(publisher, config->tables.items[i].file, problem));
    for (const struct body_file *file = plan->files.first; file; file = file->next)
        TRY(publisher_protect(publisher, file->path, problem));
    for (size_t i = 0; i < config->targets.count; i++) {
        const struct client_tls_config *tls = &config->targets.items[i].tls;
        TRY(publisher_protect(publisher, tls->ca, problem));
        TRY(publisher_protect(publisher, tls->cert, problem));
        TRY(publisher_protect(publisher, tls->key, problem));
    }
    return 0;
}

static int open_outputs(struct session *session, const struct load_plan *plan,
                        struct problem *problem)
{
    struct publish_options outputs = plan->options->outputs;
    for (enum rendering i = 0; i < RENDERING_COUNT; i++)
        outputs.paths[i] = shard_path(outputs.paths[i], plan->workload.shard, &session->arena);
    TRY(publisher_open(&session->publisher, &outputs, problem));
    TRY(protect_inputs(plan, &session->publisher, problem));
    if (plan->options->trace)
        session->observation.trace = trace_create(publisher_console(&session->publisher));
    const char *log = outputs.paths[RENDERING_LOG];
    int error = log ? line_writer_open(&session->observation.log,
                                       &session->publisher.outputs[RENDERING_LOG])
                    : 0;
    return error < 0
               ? problem_set(problem, error, "--log: cannot write %s: %s", log, error_text(error))
               : 0;
}

enum verbosity { TELL_ALL, TELL_ERRORS };

/* Tells what is wrong, if anything is. */
static bool prepare(struct load_plan *plan, const struct arguments *arguments,
                    enum strictness strictness, enum verbosity verbosity)
{
    DIAGNOSTICS(diagnostics);
    struct problem problem;
    int error = plan_make(plan, arguments, &diagnostics, &problem);
    if (verbosity == TELL_ALL || diagnostics.error_count > 0)
        diagnostics_print(&diagnostics);
    if (error < 0)
        usage_error(arguments, "%s", problem.text);
    return error == 0 && diagnostics.error_count == 0 &&
           (strictness == WARNINGS_PASS || diagnostics.warning_count == 0);
}

static void announce(const struct load_plan *plan, const struct publisher *publisher)
{
    TEXT(text);
    settings_announce(&text, plan);
    publisher_print(publisher, &text);
}

/* The result points into the plan. NULL if the run could not be carried out, which is logged. */
static struct result *carry_out(struct session *session, struct load_plan *plan,
                                const char *swept_value)
{
    struct workload *workload = &plan->workload;
    if (session->observation.trace)
        workload->workers = 1;
    json_auto_t *settings = settings_json(plan);
    plan_resolve(plan);
    announce(plan, &session->publisher);
    workload->observer = observation_begin(&session->observation, swept_value);
    struct result *result = load_run_workload(workload);
    if (!result)
        return NULL;
    observation_end(&session->observation, result);
    result->settings = json_incref(settings);
    if (workload->thresholds.count > 0)
        thresholds_evaluate(workload->thresholds.items, workload->thresholds.count,
                            result->phases.items, result->phases.count, result);
    return result;
}

/* Returns false if the run has no result. */
static bool add_run(struct session *session, struct sweep_run run)
{
    if (run.result)
        session->sweep.runs[session->sweep.count++] = run;
    session->sweep.broke_off = !run.result;
    return run.result;
}

static int conclude(const struct session *session)
{
    enum exit_status status = publish(&session->publisher, &session->sweep);
    if (session->observation.log_error == 0)
        return (int)status;
    log_error("cannot write %s: %s", session->publisher.options.paths[RENDERING_LOG],
              error_text(session->observation.log_error));
    return EXIT_STATUS_FAILED;
}

static int run_once(const struct arguments *arguments)
{
    AT_EXIT(plan_release) struct load_plan plan = {0};
    if (!prepare(&plan, arguments, WARNINGS_PASS, TELL_ALL))
        return EXIT_STATUS_USAGE;
    if (plan.options->dry_run) {
        (plan.replay.reader ? replay_dry_run : dry_run)(&plan.workload, plan.options->dry_run);
        return fflush(stdout) == 0 ? EXIT_STATUS_OK : EXIT_STATUS_FAILED;
    }

    AT_EXIT(session_release) struct session session = {.arguments = arguments};
    struct problem problem;
    if (open_outputs(&session, &plan, &problem) < 0)
        return usage_error(arguments, "%s", problem.text);
    add_run(&session, (struct sweep_run){.result = carry_out(&session, &plan, NULL)});
    return conclude(&session);
}

static bool prepare_swept(struct load_plan *plan, const struct arguments *arguments, size_t index,
                          enum verbosity verbosity)
{
    struct load_options *options = arguments->options;
    options->swept_value = options->sweep.values.items[index];
    return prepare(plan, arguments, WARNINGS_PASS, verbosity);
}

/* A mistake in the last value is told before any load is sent. */
static bool check_sweep(struct session *session, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        AT_EXIT(plan_release) struct load_plan plan = {0};
        struct problem problem;
        if (!prepare_swept(&plan, session->arguments, i, i == 0 ? TELL_ALL : TELL_ERRORS))
            return false;
        if (i + 1 == count && open_outputs(session, &plan, &problem) < 0) {
            usage_error(session->arguments, "%s", problem.text);
            return false;
        }
    }
    return true;
}

/* Prints a heading, and returns the value as it may be shown. */
static const char *announce_swept(struct session *session, const struct load_plan *plan,
                                  size_t index)
{
    TEXT(value);
    TEXT(heading);
    settings_add_swept_value(&value, plan);
    text_format(&heading, "Run %zu of %zu: %s%s=", index + 1, plan->options->sweep.values.count,
                plan->sweeps_param ? "the param " : "", session->sweep.name);
    text_add_printable(&heading, text_slice(&value));
    text_add(&heading, SLICE("\n"));
    publisher_print(&session->publisher, &heading);
    return must(arena_string(&session->arena, text_slice(&value)));
}

/* The result that is kept is a copy, so that only one plan and its data are in memory at a time. */
static struct sweep_run run_swept(struct session *session, size_t index)
{
    AT_EXIT(plan_release) struct load_plan plan = {0};
    if (!prepare_swept(&plan, session->arguments, index, TELL_ERRORS))
        return (struct sweep_run){0};
    if (index > 0)
        plan.workload.start_at_ns = 0;
    struct sweep_run run = {.value = announce_swept(session, &plan, index)};
    struct result *result = carry_out(session, &plan, run.value);
    if (!result)
        return run;
    publisher_summarise(&session->publisher, result);
    (void)fputc('\n', publisher_console(&session->publisher));
    json_auto_t *document = result_to_json(result);
    result_destroy(result);
    struct problem problem;
    if (!(run.result = result_from_json(document, "the result", &problem)))
        log_error("%s", problem.text);
    return run;
}

static int run_sweep(const struct arguments *arguments, const struct sweep_option *sweep)
{
    AT_EXIT(session_release) struct session session = {arguments, .sweep.name = sweep->name};
    if (!check_sweep(&session, sweep->values.count))
        return EXIT_STATUS_USAGE;
    for (size_t i = 0; i < sweep->values.count; i++)
        if (!add_run(&session, run_swept(&session, i)) ||
            session.sweep.runs[i].result->outcome == OUTCOME_INTERRUPTED)
            break;
    return conclude(&session);
}

static int run(const struct arguments *arguments)
{
    const struct load_options *options = arguments->options;
    return options->sweep.name ? run_sweep(arguments, &options->sweep) : run_once(arguments);
}

const struct command load_command = {&load_syntax, run};

int load_check(const struct arguments *check)
{
    const char *path = check->operands.items[0];
    AT_EXIT(arguments_release) struct arguments arguments = {0};
    struct problem problem;
    char *const words[] = {"--file", (char *)path, NULL};
    if (arguments_parse(&arguments, &load_syntax, words, &problem) < 0)
        return usage_error(&arguments, "%s", problem.text);
    AT_EXIT(plan_release) struct load_plan plan = {0};
    if (!prepare(&plan, &arguments, flag_given(check, "strict") ? WARNINGS_FAIL : WARNINGS_PASS,
                 TELL_ALL))
        return EXIT_STATUS_USAGE;
    printf("%s is a valid workload\n", path);
    return EXIT_STATUS_OK;
}
