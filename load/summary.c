#include "load/summary.h"

#include "base/clock.h"
#include "config/units.h"
#include "load/redact.h"

#include <inttypes.h>
#include <math.h>

#define LABEL "%-11s"
#define CELL " %8s"

enum { LABEL_WIDTH = 12, LINE_WIDTH = 80 };

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void add_connections(struct text *into, const struct workload *workload)
{
    const struct phase *phase = workload_last_phase(workload);
    unsigned connections = phase->concurrency / workload->depth;
    if (workload->streams_as_needed) {
        text_format(into, "up to %" PRIu64 " HTTP/2 streams", (uint64_t)phase->concurrency);
        return;
    }
    text_format(into, "%s%u %sconnection%s", phase->elastic ? "up to " : "", connections,
                workload_is_h2(workload) ? "HTTP/2 " : "", plural(connections));
    if (workload_is_h2(workload))
        text_format(into, " of %u stream%s", workload->depth, plural(workload->depth));
    else if (workload->depth > 1)
        text_format(into, " pipelined %u deep", workload->depth);
}

void summary_write_plan(struct text *into, const struct plan *plan)
{
    const struct workload *workload = &plan->workload;
    const struct phase *phase = workload_last_phase(workload);
    text_format(into, "%.*s ", SLICE_FORMAT(plan->op.request.head.method));
    redact_url(into, &plan->url);
    if (phase->cycles == UNLIMITED)
        text_format(into, "\n%s", duration_format(phase->duration_ns).text);
    else
        text_format(into, "\n%" PRIu64 " op%s", phase->cycles, plural(phase->cycles));
    if (phase->rate > 0)
        text_format(into, " at %.10g/s%s", phase->rate,
                    phase->arrivals == ARRIVALS_POISSON ? " (Poisson)" : "");
    if (workload->phases.count > 1)
        text_format(into, " after a warm-up of %s",
                    duration_format(plan->phases[0].duration_ns).text);
    text_add(into, SLICE(", "));
    add_connections(into, workload);
    text_format(into, ", %u worker%s\n\n", workload->workers, plural(workload->workers));
}

/* Wraps the words in the column after the labels. */
static void add_paragraph(struct text *into, const char *label, struct slice words)
{
    text_format(into, LABEL, label);
    for (size_t column = LABEL_WIDTH - 1; words.size > 0;) {
        struct slice word = slice_split(&words, ' ');
        if (column + 1 + word.size > LINE_WIDTH) {
            text_format(into, "\n" LABEL, "");
            column = LABEL_WIDTH - 1;
        }
        text_format(into, " %.*s", SLICE_FORMAT(word));
        column += 1 + word.size;
    }
    text_add(into, SLICE("\n"));
}

static void add_ops(struct text *into, const struct result *result)
{
    const struct tally *tally = &result->all.tally;
    text_format(into, LABEL " %" PRIu64 " in %s: %" PRIu64 " ok, %" PRIu64 " failed", "Ops",
                tally_total(tally), duration_format(figures_duration(&result->all)).text, tally->ok,
                tally->failed);
    if (tally->cut_off > 0)
        text_format(into, ", %" PRIu64 " cut off", tally->cut_off);
    if (tally->unsent > 0)
        text_format(into, ", %" PRIu64 " never sent", tally->unsent);
    text_format(into, "%s\n", result->outcome == OUTCOME_INTERRUPTED ? " (interrupted)" : "");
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

static void add_latency_row(struct text *into, const char *label, const struct histogram *histogram)
{
    static const double percents[] = {50, 75, 90, 99, 99.9, 100};
    if (histogram->count == 0)
        return;
    text_format(into, LABEL CELL, label, duration_format(histogram_mean(histogram)).text);
    for (size_t i = 0; i < COUNT_OF(percents); i++)
        text_format(into, CELL, duration_format(histogram_percentile(histogram, percents[i])).text);
    text_add(into, SLICE("\n"));
}

static void add_latencies(struct text *into, const struct figures *figures)
{
    if (figures->tally.response.count == 0)
        return;
    text_format(into, "\n" LABEL CELL CELL CELL CELL CELL CELL CELL "\n", "Latency", "mean", "p50",
                "p75", "p90", "p99", "p99.9", "max");
    add_latency_row(into, "  response", &figures->tally.response);
    if (figures->target_rate > 0) {
        add_latency_row(into, "  service", &figures->tally.service);
        add_latency_row(into, "  wait", &figures->tally.wait);
    }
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
    for (unsigned status = LEAST_FAILING_STATUS; status < STATUS_LIMIT; status++)
        if (tally->bad_statuses[status] > 0)
            text_format(&troubles, LABEL " status_%u (%" PRIu64 "): The server answered %u %.*s\n",
                        "Error", status, tally->bad_statuses[status], status,
                        SLICE_FORMAT(http_status_reason(status)));
    for (size_t i = 0; i < result->warning_count; i++)
        add_paragraph(&troubles, "Warning", slice_of(result->warnings[i].problem.text));
    if (troubles.size > 0)
        text_format(into, "\n%s", troubles.data);
}

void summary_write_result(struct text *into, const struct result *result)
{
    add_ops(into, result);
    add_rate(into, &result->all);
    add_statuses(into, &result->all.tally);
    add_traffic(into, &result->all.tally);
    add_latencies(into, &result->all);
    add_troubles(into, result);
}

static void add_spectrum_row(struct text *into, const struct tally *tally, double percent)
{
    text_format(into, "%10.5f%%" CELL CELL CELL "\n", percent,
                duration_format(histogram_percentile(&tally->response, percent)).text,
                duration_format(histogram_percentile(&tally->service, percent)).text,
                duration_format(histogram_percentile(&tally->wait, percent)).text);
}

void summary_write_spectrum(struct text *into, const struct tally *tally)
{
    /* The share of ops beyond each row, in every power of ten. */
    static const double tails[] = {1, 0.75, 0.5, 0.25};
    text_format(into, "\n" LABEL CELL CELL CELL "\n", "Percentile", "response", "service", "wait");
    for (size_t row = 0;; row++) {
        size_t power = row / COUNT_OF(tails);
        double tail = tails[row % COUNT_OF(tails)] / pow(10, (double)power);
        if (tail * (double)tally->response.count < 1)
            break;
        add_spectrum_row(into, tally, 100 * (1 - tail));
    }
    add_spectrum_row(into, tally, 100);
}
