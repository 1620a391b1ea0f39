#include "load/report/summary.h"

#include "base/clock.h"
#include "config/value/units.h"
#include "load/report/summary_errors.h"
#include "load/report/summary_tables.h"
#include "load/util/printable.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define LABEL "%-11s"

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
    if (tally->resent > 0)
        text_format(into, "; %" PRIu64 " resent", tally->resent);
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
    summary_add_paragraph(into, "Attempts", text_slice(&words));
}

struct quantity target_rate_format(double rate)
{
    struct quantity quantity;
    if (rate < 10 || rate >= 1e9)
        (void)snprintf(quantity.text, sizeof quantity.text, "%.3g", rate);
    else
        (void)snprintf(quantity.text, sizeof quantity.text, "%.10g", round(rate * 10) / 10);
    return quantity;
}

static void add_rate(struct text *into, const struct figures *figures)
{
    text_format(into, LABEL " %.1f ok/s", "Rate", figures_ok_rate(figures));
    if (figures->target_rate > 0)
        text_format(into, "; %.1f/s sent, of %s/s asked for", figures_sent_rate(figures),
                    target_rate_format(figures->target_rate).text);
    text_add(into, SLICE("\n"));
}

static void add_statuses(struct text *into, const struct tally *tally)
{
    TEXT(list);
    COUNTS_FOR_EACH(status, &tally->statuses)
        text_format(&list, "%s%u (%" PRIu64 ")", list.size ? ", " : "", status.key, status.count);
    if (list.size > 0)
        summary_add_paragraph(into, "Status", text_slice(&list));
}

static void add_traffic(struct text *into, const struct tally *tally)
{
    text_format(into, LABEL " %s sent, %s of bodies received, %" PRIu64 " new connection%s\n",
                "Traffic", size_format(tally->bytes_sent).text,
                size_format(tally->body_bytes_received).text, tally->connections_opened,
                plural(tally->connections_opened));
}

static void add_troubles(struct text *into, const struct result *result)
{
    TEXT(troubles);
    summary_add_errors(&troubles, result);
    summary_add_skips(&troubles, result);
    for (size_t i = 0; i < result->warning_count; i++)
        summary_add_paragraph(&troubles, "Warning", slice_of(result->warnings[i].problem.text));
    if (troubles.size > 0)
        text_format(into, "\n%s", troubles.data);
}

static void add_stop(struct text *into, const struct stop *stop)
{
    TEXT(words);
    text_format(&words, "in phase %s: %s", stop->phase, stop->text);
    summary_add_paragraph(into, stop->fails ? "Failed" : "Stopped", text_slice(&words));
}

static void add_verdict(struct text *into, const struct verdict *verdict)
{
    TEXT(words);
    text_format(&words, "%s %s: %s", verdict->threshold, verdict->met ? "met" : "MISSED",
                verdict->values);
    summary_add_paragraph(into, "Threshold", text_slice(&words));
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
    summary_add_latencies(into, result);
    summary_add_phases(into, result);
    summary_add_server_timing(into, &result->all.tally);
    summary_add_trials(into, result);
    add_troubles(into, result);
    add_conclusions(into, result);
}
