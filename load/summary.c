#include "load/summary.h"

#include "base/clock.h"
#include "config/units.h"
#include "load/printable.h"
#include "load/summary_tables.h"

#include <inttypes.h>

#define LABEL "%-11s"

enum { LABEL_WIDTH = 12, LINE_WIDTH = 80 };

/* Wraps the words in the column after the labels. */
static void add_paragraph(struct text *into, const char *label, struct slice raw)
{
    TEXT(printable);
    text_add_printable(&printable, raw);
    struct slice words = text_slice(&printable);
    text_format(into, LABEL, label);
    for (size_t column = LABEL_WIDTH - 1; words.size > 0;) {
        struct slice word = slice_split(&words, ' ');
        if (column >= LABEL_WIDTH && column + 1 + utf8_length(word) > LINE_WIDTH) {
            text_format(into, "\n" LABEL, "");
            column = LABEL_WIDTH - 1;
        }
        text_format(into, " %.*s", SLICE_FORMAT(word));
        column += 1 + utf8_length(word);
    }
    text_add(into, SLICE("\n"));
}

static void add_ops(struct text *into, const struct result *result)
{
    const struct tally *tally = &result->all.tally;
    text_format(into, LABEL " %" PRIu64 " in %s: %" PRIu64 " ok, %" PRIu64 " failed", "Ops",
                tally_total(tally), duration_format(figures_duration(&result->all)).text, tally->ok,
                tally->failed);
    if (tally->skipped > 0)
        text_format(into, ", %" PRIu64 " skipped", tally->skipped);
    if (tally->cut_off > 0)
        text_format(into, ", %" PRIu64 " cut off", tally->cut_off);
    if (tally->unsent > 0)
        text_format(into, ", %" PRIu64 " never sent", tally->unsent);
    text_format(into, "%s\n", result->outcome == OUTCOME_INTERRUPTED ? " (interrupted)" : "");
}

static void add_parts(struct text *into, const struct result *result)
{
    if (result->parts.count > 1)
        text_format(into, LABEL " %zu results\n", "Merged", result->parts.count);
    else if (result->shard_count > 1)
        text_format(into, LABEL " %u of %u, counting from 0\n", "Shard", result->shard,
                    result->shard_count);
}

static void add_attempts(struct text *into, const struct tally *tally)
{
    TEXT(list);
    for (unsigned count = 2; count < ATTEMPT_COUNTS; count++)
        if (tally->ops_by_attempts[count] > 0)
            text_format(&list, "%s %" PRIu64 " op%s took %u%s", list.size ? "," : ";",
                        tally->ops_by_attempts[count], plural(tally->ops_by_attempts[count]), count,
                        count == ATTEMPT_COUNTS - 1 ? " or more" : "");
    if (list.size == 0)
        return;
    TEXT(words);
    text_format(&words, "%" PRIu64 ": %" PRIu64 " ok, %" PRIu64 " failed%s",
                tally->attempts_ok + tally->attempts_failed, tally->attempts_ok,
                tally->attempts_failed, list.data);
    add_paragraph(into, "Attempts", text_slice(&words));
}

static void add_rate(struct text *into, const struct figures *figures)
{
    text_format(into, LABEL " %.1f ok/s", "Rate", figures_ok_rate(figures));
    if (figures->target_rate > 0)
        text_format(into, "; %.1f/s sent, of %.10g/s asked for", figures_sent_rate(figures),
                    figures->target_rate);
    text_add(into, SLICE("\n"));
}

static void add_statuses(struct text *into, const struct tally *tally)
{
    TEXT(list);
    for (unsigned status = 0; status < STATUS_LIMIT; status++)
        if (tally->statuses[status] > 0)
            text_format(&list, "%s%u (%" PRIu64 ")", list.size ? ", " : "", status,
                        tally->statuses[status]);
    if (list.size > 0)
        add_paragraph(into, "Status", text_slice(&list));
}

static void add_traffic(struct text *into, const struct tally *tally)
{
    text_format(into, LABEL " %s sent, %s of bodies received, %" PRIu64 " new connection%s\n",
                "Traffic", size_format(tally->bytes_sent).text,
                size_format(tally->body_bytes_received).text, tally->connections_opened,
                plural(tally->connections_opened));
}

static void add_error(struct text *into, enum cause cause, uint64_t count, const char *detail)
{
    const struct cause_info *info = cause_info(cause);
    TEXT(words);
    text_format(&words, "%s (%" PRIu64 "): %s%s%s.", info->class_name, count, info->meaning,
                detail ? ": " : "", detail ? detail : "");
    if (info->hint)
        text_format(&words, " %s", info->hint);
    add_paragraph(into, "Error", text_slice(&words));
}

static void add_troubles(struct text *into, const struct result *result)
{
    const struct tally *tally = &result->all.tally;
    TEXT(troubles);
    for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++)
        if (tally->causes[cause].count > 0)
            add_error(&troubles, cause, tally->causes[cause].count, tally->causes[cause].detail);
    for (unsigned status = 0; status < STATUS_LIMIT; status++)
        if (tally->bad_statuses[status] > 0)
            text_format(&troubles, LABEL " status_%u (%" PRIu64 "): The server answered %u %.*s\n",
                        "Error", status, tally->bad_statuses[status], status,
                        SLICE_FORMAT(http_status_reason(status)));
    for (size_t i = 0; i < result->warning_count; i++)
        add_paragraph(&troubles, "Warning", slice_of(result->warnings[i].problem.text));
    if (troubles.size > 0)
        text_format(into, "\n%s", troubles.data);
}

static void add_stop(struct text *into, const struct stop *stop)
{
    TEXT(words);
    text_format(&words, "in phase %s: %s", stop->phase, stop->text);
    add_paragraph(into, stop->fails ? "Failed" : "Stopped", text_slice(&words));
}

static void add_verdict(struct text *into, const struct verdict *verdict)
{
    TEXT(words);
    text_format(&words, "%s %s: %s", verdict->threshold, verdict->met ? "met" : "MISSED",
                verdict->values);
    add_paragraph(into, "Threshold", text_slice(&words));
}

static void add_answer(struct text *into, const struct result *result)
{
    text_format(into, LABEL " ", "Max rate");
    if (result->max_rate > 0)
        text_format(into, "%s%.1f ops/s\n", result->generator_limited ? "at least " : "",
                    result->max_rate);
    else if (result->outcome == OUTCOME_COMPLETED || result->outcome == OUTCOME_FAILED)
        text_add(into, SLICE("none: no rate was confirmed to meet the thresholds\n"));
    else
        text_add(into, SLICE("unknown: the search was cut short\n"));
}

static void add_conclusions(struct text *into, const struct result *result)
{
    if (result->stops.count + result->verdicts.count > 0 || result->is_search)
        text_add(into, SLICE("\n"));
    for (size_t i = 0; i < result->stops.count; i++)
        add_stop(into, &result->stops.items[i]);
    for (size_t i = 0; i < result->verdicts.count; i++)
        add_verdict(into, &result->verdicts.items[i]);
    if (result->is_search)
        add_answer(into, result);
}

void summary_write_result(struct text *into, const struct result *result)
{
    add_parts(into, result);
    add_ops(into, result);
    add_attempts(into, &result->all.tally);
    add_rate(into, &result->all);
    add_statuses(into, &result->all.tally);
    add_traffic(into, &result->all.tally);
    summary_add_latencies(into, &result->all);
    summary_add_phases(into, result);
    summary_add_server_timing(into, &result->all.tally.timing);
    summary_add_trials(into, result);
    add_troubles(into, result);
    add_conclusions(into, result);
}
