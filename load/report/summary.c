#include "load/report/summary.h"

#include "base/clock.h"
#include "config/value/units.h"
#include "load/report/summary_errors.h"
#include "load/report/summary_replay.h"
#include "load/report/summary_tables.h"
#include "load/util/printable.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define LABEL "%-11s"

static void add_ops(struct text *into, const struct result *result)
{
    const struct op_stats *stats = &result->all.stats;
    text_format(into, LABEL " %" PRIu64 " in %s: %" PRIu64 " ok, %" PRIu64 " failed", "Ops",
                op_stats_total(stats), duration_format(period_stats_duration(&result->all)).text,
                stats->ok, stats->failed);
    if (stats->skipped > 0)
        text_format(into, ", %" PRIu64 " skipped", stats->skipped);
    if (stats->cut_off > 0)
        text_format(into, ", %" PRIu64 " cut off", stats->cut_off);
    if (stats->unsent > 0)
        text_format(into, ", %" PRIu64 " never sent", stats->unsent);
    if (stats->resent > 0)
        text_format(into, "; %" PRIu64 " resent", stats->resent);
    text_format(into, "%s\n", result->outcome == OUTCOME_INTERRUPTED ? " (interrupted)" : "");
}

static void add_stanzas(struct text *into, const struct op_stats *stats)
{
    if (!op_stats_knows(stats, TIMING_STANZA) || op_stats_stanzas(stats) == 0)
        return;
    text_format(into, LABEL " %" PRIu64 ": %" PRIu64 " ok, %" PRIu64 " failed", "Stanzas",
                op_stats_stanzas(stats), stats->stanzas[STANZA_OK], stats->stanzas[STANZA_FAILED]);
    if (stats->stanzas[STANZA_CUT_OFF] > 0)
        text_format(into, ", %" PRIu64 " cut off", stats->stanzas[STANZA_CUT_OFF]);
    text_add(into, SLICE("\n"));
}

static void add_controls(struct text *into, const struct result *result)
{
    enum { MOST_SHOWN = 8 };
    TEXT(words);
    for (size_t i = 0; i < MIN(result->controls.count, (size_t)MOST_SHOWN); i++) {
        const struct control_change *change = &result->controls.items[i];
        text_format(&words, "%s%s set to %.10g at %s", i ? ", " : "", change->control,
                    change->value, duration_format(change->at_ns).text);
    }
    if (result->controls.count > MOST_SHOWN)
        text_format(&words, ", and %zu more", result->controls.count - MOST_SHOWN);
    if (words.size > 0)
        summary_add_paragraph(into, "Controls", text_slice(&words));
}

static void add_parts(struct text *into, const struct result *result)
{
    if (result->parts.count > 1)
        text_format(into, LABEL " %zu results\n", "Merged", result->parts.count);
    else if (result->shard_count > 1)
        text_format(into, LABEL " %u of %u, counting from 0\n", "Shard", result->shard,
                    result->shard_count);
}

static void add_attempts(struct text *into, const struct op_stats *stats)
{
    TEXT(list);
    for (unsigned count = 2; count < ATTEMPT_COUNTS; count++)
        if (stats->ops_by_attempts[count] > 0)
            text_format(&list, "%s %" PRIu64 " op%s took %u%s", list.size ? "," : ";",
                        stats->ops_by_attempts[count], plural(stats->ops_by_attempts[count]), count,
                        count == ATTEMPT_COUNTS - 1 ? " or more" : "");
    if (list.size == 0)
        return;
    TEXT(words);
    text_format(&words, "%" PRIu64 ": %" PRIu64 " ok, %" PRIu64 " failed%s",
                stats->attempts_ok + stats->attempts_failed, stats->attempts_ok,
                stats->attempts_failed, list.data);
    summary_add_paragraph(into, "Attempts", text_slice(&words));
}

static void add_rate(struct text *into, const struct period_stats *figures)
{
    text_format(into, LABEL " %.1f ok/s", "Rate", period_stats_ok_rate(figures));
    if (figures->target_rate > 0)
        text_format(into, "; %.1f/s sent, of %s/s asked for", period_stats_sent_rate(figures),
                    target_rate_format(figures->target_rate).text);
    text_add(into, SLICE("\n"));
}

static void add_events(struct text *into, const struct period_stats *figures)
{
    const struct op_stats *stats = &figures->stats;
    if (!op_stats_has(stats, TIMING_FIRST_EVENT))
        return;
    text_format(into, LABEL " %" PRIu64 " in %" PRIu64 " stream%s: %.1f/s", "Events",
                op_stats_events(stats), stats->first_event.count, plural(stats->first_event.count),
                period_stats_event_rate(figures));
    if (op_stats_stream_rate(stats) > 0)
        text_format(into, " in all, %.1f/s within a stream", op_stats_stream_rate(stats));
    text_add(into, SLICE("\n"));
}

static void add_statuses(struct text *into, const struct op_stats *stats)
{
    TEXT(list);
    COUNTS_FOR_EACH(status, &stats->statuses)
        text_format(&list, "%s%s (%" PRIu64 ")", list.size ? ", " : "",
                    status_name(status.key).text, status.count);
    if (list.size > 0)
        summary_add_paragraph(into, "Status", text_slice(&list));
}

static void add_traffic(struct text *into, const struct op_stats *stats)
{
    text_format(into, LABEL " %s sent, %s of bodies received, %" PRIu64 " new connection%s\n",
                "Traffic", size_format(stats->bytes_sent).text,
                size_format(stats->body_bytes_received).text, stats->connections_opened,
                plural(stats->connections_opened));
}

static void add_problems(struct text *into, const struct result *result)
{
    TEXT(problems);
    summary_add_errors(&problems, result);
    summary_add_skips(&problems, result);
    for (size_t i = 0; i < result->warning_count; i++)
        summary_add_paragraph(&problems, "Warning", slice_of(result->warnings[i].problem.text));
    if (problems.size > 0)
        text_format(into, "\n%s", problems.data);
}

static void add_stop(struct text *into, const struct result_stop *stop)
{
    TEXT(words);
    text_format(&words, "in phase %s: %s", stop->phase, stop->text);
    summary_add_paragraph(into, stop->fails ? "Failed" : "Stopped", text_slice(&words));
}

static void add_verdict(struct text *into, const struct threshold_result *checked)
{
    TEXT(words);
    text_format(&words, "%s %s: %s", checked->threshold, checked->met ? "met" : "MISSED",
                checked->values);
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
    if (result->stops.count + result->threshold_results.count > 0 || result->is_search)
        text_add(into, SLICE("\n"));
    for (size_t i = 0; i < result->stops.count; i++)
        add_stop(into, &result->stops.items[i]);
    for (size_t i = 0; i < result->threshold_results.count; i++)
        add_verdict(into, &result->threshold_results.items[i]);
    if (result->is_search)
        add_answer(into, result);
}

void summary_write_result(struct text *into, const struct result *result)
{
    add_parts(into, result);
    add_ops(into, result);
    add_stanzas(into, &result->all.stats);
    add_attempts(into, &result->all.stats);
    add_rate(into, &result->all);
    add_events(into, &result->all);
    add_controls(into, result);
    add_statuses(into, &result->all.stats);
    add_traffic(into, &result->all.stats);
    summary_add_latencies(into, result);
    summary_add_cache(into, &result->all.stats);
    summary_add_phases(into, result);
    summary_add_streams(into, result);
    summary_add_replay(into, result->replay);
    summary_add_journeys(into, result);
    summary_add_measures(into, &result->all.stats.measures);
    summary_add_server_timing(into, &result->all.stats);
    summary_add_slow_traces(into, &result->all.stats.slowest);
    summary_add_trials(into, result);
    add_problems(into, result);
    add_conclusions(into, result);
}
