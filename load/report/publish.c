#include "load/report/publish.h"

#include "base/log.h"
#include "base/memory.h"
#include "load/report/hlog.h"
#include "load/report/html.h"
#include "load/report/summary.h"
#include "load/report/summary_tables.h"
#include "load/result/result_json.h"

#include <stdio.h>

static const char *const flag_names[RENDERING_COUNT] = {"--json", "--html", "--hlog"};

static int open_output(struct publisher *publisher, enum rendering rendering,
                       struct problem *problem)
{
    const char *path = publisher->paths[rendering];
    int error = output_open(&publisher->outputs[rendering], path);
    if (error < 0)
        return problem_set(problem, error, "%s: cannot write %s: %s", flag_names[rendering], path,
                           error_text(error));
    for (enum rendering other = 0; other < rendering; other++)
        if (outputs_collide(&publisher->outputs[other], &publisher->outputs[rendering]))
            return problem_set(problem, -EINVAL, "%s and %s cannot both be written to %s",
                               flag_names[other], flag_names[rendering], path);
    return 0;
}

int publisher_open(struct publisher *publisher, const struct publish_options *options,
                   struct problem *problem)
{
    *publisher = (struct publisher){{options->json_file, options->html_file, options->hlog_file},
                                    .spectrum = options->spectrum};
    for (enum rendering rendering = 0; rendering < RENDERING_COUNT; rendering++)
        if (publisher->paths[rendering])
            TRY(open_output(publisher, rendering, problem));
    return 0;
}

int publisher_protect(const struct publisher *publisher, const char *path, struct problem *problem)
{
    for (enum rendering rendering = 0; rendering < RENDERING_COUNT; rendering++)
        if (output_replaces(&publisher->outputs[rendering], path))
            return problem_set(problem, -EINVAL, "%s would overwrite %s, which this run reads",
                               flag_names[rendering], path);
    return 0;
}

void publisher_close(struct publisher *publisher)
{
    for (enum rendering rendering = 0; rendering < RENDERING_COUNT; rendering++)
        output_close(&publisher->outputs[rendering]);
}

void publisher_print(const struct publisher *publisher, const struct text *text)
{
    FILE *file = stdout;
    for (enum rendering rendering = 0; rendering < RENDERING_COUNT; rendering++)
        if (publisher->outputs[rendering].kind == OUTPUT_STANDARD)
            file = stderr;
    (void)fputs(must(text->data), file);
    (void)fflush(file);
}

static void summarise(const struct publisher *publisher, const struct result *result)
{
    TEXT(text);
    summary_write_result(&text, result);
    if (publisher->spectrum)
        summary_write_spectrum(&text, &result->all.stats);
    publisher_print(publisher, &text);
}

static int save(const struct publisher *publisher, enum rendering rendering,
                const struct result *result, const json_t *document)
{
    TEXT(text);
    if (rendering == RENDERING_JSON)
        result_document_write(&text, document);
    else if (rendering == RENDERING_HTML)
        html_write(&text, document);
    else
        hlog_write(&text, result);
    int error =
        text.failed ? -ENOMEM : output_write(&publisher->outputs[rendering], text_slice(&text));
    if (error < 0)
        log_error("cannot write %s: %s", publisher->paths[rendering], error_text(error));
    return error;
}

int publish_document(const struct publisher *publisher, const struct result *result,
                     const json_t *document)
{
    int last = 0;
    summarise(publisher, result);
    for (enum rendering rendering = 0; rendering < RENDERING_COUNT; rendering++) {
        int error = publisher->paths[rendering] ? save(publisher, rendering, result, document) : 0;
        last = error < 0 ? error : last;
    }
    return last;
}

static bool has_tripped(const struct result *result)
{
    for (size_t i = 0; i < result->stops.count; i++)
        if (result->stops.items[i].fails)
            return true;
    return !result_meets_thresholds(result) || (result->is_search && result->max_rate == 0);
}

/* A run that was cut short, or held back by the generator, is no verdict on the server. A rule of
 * the user's that tripped says more than that no op was ok. */
static enum exit_status status_of(const struct result *result)
{
    if (result->outcome == OUTCOME_INTERRUPTED)
        return EXIT_STATUS_INTERRUPTED;
    if (result->generator_limited)
        return EXIT_STATUS_FAILED;
    if (has_tripped(result))
        return EXIT_STATUS_TRIPPED;
    return result->outcome == OUTCOME_FAILED ? EXIT_STATUS_FAILED : EXIT_STATUS_OK;
}

static void save_elsewhere(const struct publisher *publisher, const json_t *document)
{
    TEXT(text);
    TEXT(path);
    result_document_write(&text, document);
    if (!text.failed && output_write_temporary(text_slice(&text), ".json", &path) == 0) {
        log_info("the result is kept in %s, for weft report", path.data);
        return;
    }
    log_info("the result follows as JSON, for weft report");
    publisher_print(publisher, &text);
}

enum exit_status publish(const struct publisher *publisher, const struct result *result)
{
    bool saves = false;
    for (enum rendering rendering = 0; rendering < RENDERING_COUNT; rendering++)
        saves |= publisher->paths[rendering] != NULL;
    json_auto_t *document = saves ? result_to_json(result) : NULL;
    if (publish_document(publisher, result, document) == 0)
        return status_of(result);
    save_elsewhere(publisher, document);
    return EXIT_STATUS_FAILED;
}
