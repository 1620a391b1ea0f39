#include "load/export/verdict.h"

#include "base/memory.h"

#include <inttypes.h>

const struct verdict verdict_broke_off = {
    "run", "the run completes", "it could not be carried out; standard error has the cause",
    EXIT_STATUS_FAILED};

static const char *keep(struct arena *arena, const struct text *text)
{
    return must(arena_string(arena, text_slice(text)));
}

static void add_errors(struct text *into, const struct op_stats *stats)
{
    for (enum error_kind cause = ERROR_KIND_NONE + 1; cause < ERROR_KIND_COUNT; cause++)
        if (stats->causes[cause].count > 0)
            text_format(into, "; %s (%" PRIu64 ")", error_kind_info(cause)->class_name,
                        stats->causes[cause].count);
    COUNTS_FOR_EACH(status, &stats->bad_statuses)
        text_format(into, "; %s (%" PRIu64 ")", status_class(status.key).text, status.count);
}

static struct verdict judge_run(const struct result *result, struct arena *arena)
{
    const struct op_stats *stats = &result->all.stats;
    TEXT(text);
    text_format(&text, "%s: %" PRIu64 " of %" PRIu64 " ops were ok", outcome_name(result->outcome),
                stats->ok, op_stats_total(stats));
    add_errors(&text, stats);
    if (result->generator_limited)
        text_add(&text, SLICE("; the generator reached its own limit"));
    struct verdict verdict = {"run", verdict_broke_off.name, keep(arena, &text), EXIT_STATUS_OK};
    if (result->outcome == OUTCOME_INTERRUPTED)
        verdict.status = EXIT_STATUS_INTERRUPTED;
    else if (result->outcome == OUTCOME_FAILED || result->generator_limited)
        verdict.status = EXIT_STATUS_FAILED;
    return verdict;
}

static enum exit_status tripped_if(bool fails)
{
    return fails ? EXIT_STATUS_TRIPPED : EXIT_STATUS_OK;
}

static struct verdict judge_search(const struct result *result, struct arena *arena)
{
    TEXT(text);
    if (result->max_rate > 0)
        text_format(&text, "%.1f ops/s", result->max_rate);
    else
        text_add(&text, SLICE("no rate was confirmed to meet the thresholds"));
    return (struct verdict){"search", "the highest rate", keep(arena, &text),
                            tripped_if(result->max_rate == 0)};
}

struct verdicts verdicts_of(const struct result *result, enum strictness strictness,
                            struct arena *arena)
{
    size_t most = 2 + result->threshold_results.count + result->stops.count + result->warning_count;
    struct verdict *items = must(arena_array(arena, most, sizeof *items)), *end = items;
    *end++ = judge_run(result, arena);
    for (size_t i = 0; i < result->threshold_results.count; i++) {
        const struct threshold_result *checked = &result->threshold_results.items[i];
        *end++ = (struct verdict){"threshold", checked->threshold, checked->values,
                                  tripped_if(!checked->met)};
    }
    for (size_t i = 0; i < result->stops.count; i++) {
        const struct result_stop *stop = &result->stops.items[i];
        *end++ = (struct verdict){"stop", stop->phase, stop->text, tripped_if(stop->fails)};
    }
    if (result->is_search)
        *end++ = judge_search(result, arena);
    for (size_t i = 0; i < result->warning_count; i++) {
        const struct result_warning *warning = &result->warnings[i];
        *end++ = (struct verdict){"warning", warning->code, warning->problem.text,
                                  tripped_if(strictness == WARNINGS_FAIL)};
    }
    return (struct verdicts){items, (size_t)(end - items)};
}

static bool has_tripped(const struct result *result)
{
    for (size_t i = 0; i < result->stops.count; i++)
        if (result->stops.items[i].fails)
            return true;
    return !result_meets_thresholds(result) || (result->is_search && result->max_rate == 0);
}

/* A run that was cut short, or held back by the generator, is no verdict on the server. A rule of
 * the user's that tripped says more than that no op was ok, and that says more than a warning. */
enum exit_status result_status(const struct result *result, enum strictness strictness)
{
    if (result->outcome == OUTCOME_INTERRUPTED)
        return EXIT_STATUS_INTERRUPTED;
    if (result->generator_limited)
        return EXIT_STATUS_FAILED;
    if (has_tripped(result))
        return EXIT_STATUS_TRIPPED;
    if (result->outcome == OUTCOME_FAILED)
        return EXIT_STATUS_FAILED;
    return tripped_if(strictness == WARNINGS_FAIL && result->warning_count > 0);
}

enum exit_status sweep_status(const struct sweep *sweep, enum strictness strictness)
{
    enum exit_status whole = sweep->broke_off ? EXIT_STATUS_FAILED : EXIT_STATUS_OK;
    for (size_t i = 0; i < sweep->count; i++) {
        enum exit_status status = result_status(sweep->runs[i].result, strictness);
        if (whole == EXIT_STATUS_OK || status == EXIT_STATUS_INTERRUPTED)
            whole = status;
    }
    return whole;
}

const char *status_word(enum exit_status status)
{
    if (status == EXIT_STATUS_INTERRUPTED)
        return "interrupted";
    return status == EXIT_STATUS_OK ? "passed" : "FAILED";
}
