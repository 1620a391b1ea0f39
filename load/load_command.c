#include "load/load_command.h"

#include "load/plan/dry_run.h"
#include "load/plan/settings.h"
#include "load/result/threshold.h"
#include "load/run.h"

#include <stdio.h>

static void announce(const struct load_plan *plan, const struct publisher *publisher)
{
    TEXT(text);
    settings_announce(&text, plan);
    publisher_print(publisher, &text);
}

static enum exit_status carry_out(struct load_plan *plan, const struct publisher *publisher)
{
    const struct workload *workload = &plan->workload;
    json_auto_t *settings = settings_json(plan);
    plan_resolve(plan);
    announce(plan, publisher);
    struct result *result = load_run_workload(workload);
    if (!result)
        return EXIT_STATUS_FAILED;
    result->settings = json_incref(settings);
    if (workload->thresholds.count > 0)
        thresholds_evaluate(workload->thresholds.items, workload->thresholds.count,
                            result->phases.items, result->phases.count, result);
    enum exit_status status = publish(publisher, result);
    result_destroy(result);
    return status;
}

static struct publish_options outputs_of(struct load_plan *plan)
{
    struct publish_options outputs = plan->options->outputs;
    outputs.json_file = shard_path(outputs.json_file, plan->workload.shard, &plan->arena);
    outputs.html_file = shard_path(outputs.html_file, plan->workload.shard, &plan->arena);
    outputs.hlog_file = shard_path(outputs.hlog_file, plan->workload.shard, &plan->arena);
    return outputs;
}

static int protect_inputs(const struct load_plan *plan, const struct publisher *publisher,
                          struct problem *problem)
{
    const struct workload_config *config = &plan->config;
    const char *const paths[] = {plan->options->file, config->tls.ca, config->tls.cert,
                                 config->tls.key};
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

enum strictness { WARNINGS_PASS, WARNINGS_FAIL };

/* Tells all that is wrong, if anything is. */
static bool prepare(struct load_plan *plan, const struct arguments *arguments,
                    enum strictness strictness)
{
    DIAGNOSTICS(diagnostics);
    struct problem problem;
    int error = plan_make(plan, arguments, &diagnostics, &problem);
    diagnostics_print(&diagnostics);
    if (error < 0)
        usage_error(arguments, "%s", problem.text);
    return error == 0 && diagnostics.error_count == 0 &&
           (strictness == WARNINGS_PASS || diagnostics.warning_count == 0);
}

static int run(const struct arguments *arguments)
{
    AT_EXIT(plan_release) struct load_plan plan = {0};
    if (!prepare(&plan, arguments, WARNINGS_PASS))
        return EXIT_STATUS_USAGE;
    if (plan.options->dry_run) {
        dry_run(&plan.workload, plan.options->dry_run);
        return fflush(stdout) == 0 ? EXIT_STATUS_OK : EXIT_STATUS_FAILED;
    }

    AT_EXIT(publisher_close) struct publisher publisher = {0};
    struct publish_options outputs = outputs_of(&plan);
    struct problem problem;
    if (publisher_open(&publisher, &outputs, &problem) < 0 ||
        protect_inputs(&plan, &publisher, &problem) < 0)
        return usage_error(arguments, "%s", problem.text);
    return (int)carry_out(&plan, &publisher);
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
    if (!prepare(&plan, &arguments, flag_given(check, "strict") ? WARNINGS_FAIL : WARNINGS_PASS))
        return EXIT_STATUS_USAGE;
    printf("%s is a valid workload\n", path);
    return EXIT_STATUS_OK;
}
