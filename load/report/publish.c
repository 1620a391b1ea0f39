#include "load/report/publish.h"

#include "base/log.h"
#include "base/memory.h"
#include "load/export/junit.h"
#include "load/export/markdown.h"
#include "load/export/sweep_table.h"
#include "load/report/hlog.h"
#include "load/report/html.h"
#include "load/report/summary.h"
#include "load/report/summary_tables.h"
#include "load/result/result_json.h"

static const char *const flag_names[RENDERING_COUNT] = {"--json",  "--html",     "--hlog",
                                                        "--junit", "--markdown", "--log"};

static int open_output(struct publisher *publisher, enum rendering rendering,
                       struct problem *problem)
{
    const char *path = publisher->options.paths[rendering];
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
    *publisher = (struct publisher){.options = *options};
    for (enum rendering rendering = 0; rendering < RENDERING_COUNT; rendering++)
        if (publisher->options.paths[rendering])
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

FILE *publisher_console(const struct publisher *publisher)
{
    for (enum rendering rendering = 0; rendering < RENDERING_COUNT; rendering++)
        if (publisher->outputs[rendering].kind == OUTPUT_STANDARD)
            return stderr;
    return stdout;
}

void publisher_print(const struct publisher *publisher, const struct text *text)
{
    FILE *file = publisher_console(publisher);
    (void)fputs(must(text->data), file);
    (void)fflush(file);
}

void publisher_summarise(const struct publisher *publisher, const struct result *result)
{
    TEXT(text);
    summary_write_result(&text, result);
    if (publisher->options.spectrum)
        summary_write_spectrum(&text, &result->all.stats);
    if (publisher->options.fails_on_warning && result->warning_count > 0)
        summary_add_paragraph(&text, "Failed", SLICE("by --fail-on-warning"));
    publisher_print(publisher, &text);
}

static void render(struct text *into, enum rendering rendering, const struct sweep *sweep,
                   const json_t *document, enum strictness strictness)
{
    if (rendering == RENDERING_JSON)
        result_document_write(into, document);
    else if (rendering == RENDERING_HTML)
        html_write(into, document);
    else if (rendering == RENDERING_HLOG)
        hlog_write(into, sweep->runs[0].result);
    else if (rendering == RENDERING_JUNIT)
        junit_write(into, sweep, strictness);
    else
        markdown_write(into, sweep, strictness);
}

static int save(const struct publisher *publisher, enum rendering rendering,
                const struct sweep *sweep, const json_t *document)
{
    TEXT(text);
    render(&text, rendering, sweep, document, publisher_strictness(publisher));
    int error =
        text.failed ? -ENOMEM : output_write(&publisher->outputs[rendering], text_slice(&text));
    if (error < 0)
        log_error("cannot write %s: %s", publisher->options.paths[rendering], error_text(error));
    return error;
}

static int save_from(const struct publisher *publisher, enum rendering first,
                     const struct sweep *sweep, const json_t *document)
{
    int last = 0;
    for (enum rendering rendering = first; rendering < RENDERING_LOG; rendering++) {
        int error =
            publisher->options.paths[rendering] ? save(publisher, rendering, sweep, document) : 0;
        last = error < 0 ? error : last;
    }
    return last;
}

int publish_document(const struct publisher *publisher, const struct sweep *sweep,
                     const json_t *document)
{
    if (sweep->name) {
        TEXT(table);
        sweep_table_write(&table, sweep, publisher_strictness(publisher));
        publisher_print(publisher, &table);
    } else {
        publisher_summarise(publisher, sweep->runs[0].result);
    }
    return save_from(publisher, RENDERING_JSON, sweep, document);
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

/* NULL if no file is wanted. */
static json_t *document_of(const struct publisher *publisher, const struct sweep *sweep)
{
    for (enum rendering rendering = 0; rendering < RENDERING_LOG; rendering++)
        if (publisher->options.paths[rendering])
            return sweep->name ? sweep_to_json(sweep) : result_to_json(sweep->runs[0].result);
    return NULL;
}

enum exit_status publish(const struct publisher *publisher, const struct sweep *sweep)
{
    if (sweep->count == 0) {
        save_from(publisher, RENDERING_JUNIT, sweep, NULL);
        return EXIT_STATUS_FAILED;
    }
    json_auto_t *document = document_of(publisher, sweep);
    if (publish_document(publisher, sweep, document) == 0)
        return sweep_status(sweep, publisher_strictness(publisher));
    save_elsewhere(publisher, document);
    return EXIT_STATUS_FAILED;
}
