#include "load/command.h"

#include "base/exit.h"
#include "base/log.h"
#include "base/memory.h"
#include "load/engine.h"
#include "load/output.h"
#include "load/result_json.h"
#include "load/summary.h"

#include <stdio.h>

/* Standard output holds the JSON alone, if it holds that. */
static void tell(const struct text *text, const struct output *json)
{
    FILE *file = json->kind == OUTPUT_STANDARD ? stderr : stdout;
    (void)fputs(must(text->data), file);
    (void)fflush(file);
}

static void announce(const struct plan *plan, const struct output *json)
{
    TEXT(text);
    summary_write_plan(&text, plan);
    tell(&text, json);
}

static void summarise(const struct result *result, const struct load_options *options,
                      const struct output *json)
{
    TEXT(text);
    summary_write_result(&text, result);
    if (options->spectrum)
        summary_write_spectrum(&text, &result->all.tally);
    tell(&text, json);
}

static int save(const struct result *result, const struct plan *plan,
                const struct load_options *options, const struct output *json)
{
    TEXT(text);
    result_write_json(&text, result, plan, options);
    int error = text.failed ? -ENOMEM : output_write(json, text_slice(&text));
    if (error < 0)
        log_error("cannot write %s: %s", options->json_file, error_text(error));
    return error;
}

static enum exit_status status_of(enum outcome outcome)
{
    if (outcome == OUTCOME_INTERRUPTED)
        return EXIT_STATUS_INTERRUPTED;
    return outcome == OUTCOME_COMPLETED ? EXIT_STATUS_OK : EXIT_STATUS_FAILED;
}

static enum exit_status carry_out(struct plan *plan, const struct load_options *options,
                                  const struct output *json)
{
    plan_resolve(plan, options);
    announce(plan, json);
    struct result *result = engine_run(&plan->workload);
    if (!result)
        return EXIT_STATUS_FAILED;
    summarise(result, options, json);
    bool lost = options->json_file && save(result, plan, options, json) < 0;
    enum exit_status status = lost ? EXIT_STATUS_FAILED : status_of(result->outcome);
    result_destroy(result);
    return status;
}

static int run(const struct arguments *arguments)
{
    const struct load_options *options = arguments->options;
    struct problem problem;
    AT_EXIT(plan_release) struct plan plan = {0};
    if (plan_make(&plan, arguments, &problem) < 0)
        return usage_error(arguments, "%s", problem.text);

    AT_EXIT(output_close) struct output json = {0};
    int error = options->json_file ? output_open(&json, options->json_file) : 0;
    if (error < 0)
        return usage_error(arguments, "--json: cannot write %s: %s", options->json_file,
                           error_text(error));
    return (int)carry_out(&plan, options, &json);
}

const struct command load_command = {&load_syntax, run};
