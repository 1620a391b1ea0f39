#include "load/report/summary_tables.h"

#include "base/memory.h"
#include "config/value/units.h"
#include "load/util/printable.h"

#include <inttypes.h>
#include <math.h>

#define LABEL "%-11s"
#define CELL " %8s"

enum { LABEL_WIDTH = 12, LINE_WIDTH = 80, NAME_WIDTH = 20 };

void summary_add_paragraph(struct text *into, const char *label, struct slice raw)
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

static void add_latency_row(struct text *into, const char *label, const struct histogram *histogram)
{
    static const double percents[] = {50, 75, 90, 99, 99.9, 100};
    if (histogram->count == 0)
        return;
    text_format(into, "  %-*s %*s", LABEL_WIDTH - 2, label, 8 - (strlen(label) > LABEL_WIDTH - 2),
                duration_format(histogram_mean(histogram)).text);
    for (size_t i = 0; i < COUNT_OF(percents); i++)
        text_format(into, CELL, duration_format(histogram_percentile(histogram, percents[i])).text);
    text_add(into, SLICE("\n"));
}

static bool has_paced_phase(const struct result *result)
{
    for (size_t i = 0; i < result->phases.count; i++)
        if (result->phases.items[i].all.target_rate > 0)
            return true;
    return false;
}

void summary_add_latencies(struct text *into, const struct result *result)
{
    const struct op_stats *stats = &result->all.stats;
    if (stats->response.count == 0)
        return;
    text_format(into, "\n%-12s" CELL CELL CELL CELL CELL CELL CELL "\n", "Latency", "mean", "p50",
                "p75", "p90", "p99", "p99.9", "max");
    add_latency_row(into, "response", &stats->response);
    if (stats->ok < stats->response.count && op_stats_knows(stats, TIMING_OK))
        add_latency_row(into, "ok only", &stats->ok_response);
    if (has_paced_phase(result)) {
        add_latency_row(into, "service", &stats->service);
        add_latency_row(into, "wait", &stats->wait);
    }
    for (enum timing timing = TIMING_CONNECT; timing < TIMING_COUNT; timing++)
        if (op_stats_knows(stats, timing))
            add_latency_row(into, timing_info(timing)->name, op_stats_histogram(stats, timing));
}

/* A name that is too long for its column gets a line of its own. */
static void add_name(struct text *into, const char *indent, const char *name)
{
    size_t start = into->size;
    text_add(into, slice_of(indent));
    text_add_printable(into, slice_of(name));
    size_t width = utf8_length(slice_after(text_slice(into), start));
    if (width > NAME_WIDTH)
        text_format(into, "\n%*s", NAME_WIDTH, "");
    else
        text_format(into, "%*s", (int)(NAME_WIDTH - width), "");
}

void summary_add_cache(struct text *into, const struct op_stats *stats)
{
    static const double percents[] = {50, 90, 99, 100};
    if (!stats->by_cache)
        return;
    text_format(into, "\n%-*s %10s" CELL CELL CELL CELL CELL "\n", NAME_WIDTH, "Cache-Status",
                "ops", "share", "p50", "p90", "p99", "max");
    for (enum cache_outcome outcome = 0; outcome < CACHE_OUTCOME_COUNT; outcome++) {
        const struct histogram *times = &stats->by_cache[outcome];
        if (times->count == 0)
            continue;
        add_name(into, "  ", cache_outcome_label(outcome));
        text_format(into, " %10" PRIu64 " %7.2f%%", times->count,
                    100 * (double)times->count / (double)(stats->ok + stats->failed));
        for (size_t i = 0; i < COUNT_OF(percents); i++)
            text_format(into, CELL, duration_format(histogram_percentile(times, percents[i])).text);
        text_add(into, SLICE("\n"));
    }
}

void summary_add_slow_traces(struct text *into, const struct slow_traces *traces)
{
    if (traces->count > 0)
        text_format(into, "\n%-*s" CELL CELL CELL "\n", TRACE_ID_DIGITS + 2, "Slowest traces",
                    "service", "status", "sampled");
    for (size_t i = 0; i < traces->count; i++) {
        const struct slow_trace *trace = &traces->items[i];
        char id[TRACE_ID_DIGITS];
        text_format(into, "  %.*s" CELL CELL CELL "\n", TRACE_ID_DIGITS,
                    trace_id_format(trace->id, id).data, duration_format(trace->service_ns).text,
                    trace->status ? status_name(trace->status).text : "-",
                    trace->is_sampled ? "yes" : "no");
    }
}

static void add_figures_row(struct text *into, const char *indent, const char *name,
                            const struct period_stats *figures)
{
    static const double percents[] = {50, 99, 100};
    const struct op_stats *stats = &figures->stats;
    add_name(into, indent, name);
    text_format(into, " %10" PRIu64, op_stats_total(stats));
    if (stats->skipped > 0 && stats->skipped == op_stats_total(stats))
        text_format(into, CELL, "skipped");
    else
        text_format(into, " %7.2f%%", 100 * op_stats_error_rate(stats));
    text_format(into, " %10.1f", period_stats_ok_rate(figures));
    for (size_t i = 0; i < COUNT_OF(percents); i++) {
        struct quantity time = duration_format(histogram_percentile(&stats->response, percents[i]));
        text_format(into, CELL, stats->response.count ? time.text : "-");
    }
    text_add(into, SLICE("\n"));
}

void summary_add_phases(struct text *into, const struct result *result)
{
    bool has_phases = result->phases.count > 1;
    if (!has_phases && (result->phases.count == 0 || result->phases.items[0].ops.count < 2))
        return;
    text_format(into, "\n%-*s %10s" CELL " %10s" CELL CELL CELL "\n", NAME_WIDTH,
                has_phases ? "Phase and op" : "Op", "ops", "errors", "ok/s", "p50", "p99", "max");
    for (size_t i = 0; i < result->phases.count; i++) {
        const struct phase_result *phase = &result->phases.items[i];
        if (has_phases)
            add_figures_row(into, "  ", phase->name, &phase->all);
        for (size_t j = 0; j < phase->ops.count && phase->ops.count > 1; j++)
            add_figures_row(into, has_phases ? "    " : "  ", phase->ops.items[j].name,
                            &phase->ops.items[j].figures);
    }
}

static void add_stream_row(struct text *into, const char *name, const struct period_stats *figures)
{
    const struct op_stats *stats = &figures->stats;
    add_name(into, "  ", name);
    text_format(into, " %10" PRIu64 " %10.1f", op_stats_events(stats),
                period_stats_event_rate(figures));
    for (enum timing timing = TIMING_FIRST_EVENT; timing <= TIMING_EVENT_GAP; timing++) {
        const struct histogram *times = op_stats_histogram(stats, timing);
        text_format(into, " %9s" CELL,
                    times->count ? duration_format(histogram_percentile(times, 50)).text : "-",
                    times->count ? duration_format(histogram_percentile(times, 99)).text : "-");
    }
    text_add(into, SLICE("\n"));
}

void summary_add_streams(struct text *into, const struct result *result)
{
    TEXT(rows);
    unsigned count = 0;
    for (size_t i = 0; i < result->phases.count; i++) {
        const struct phase_result *phase = &result->phases.items[i];
        for (size_t j = 0; j < phase->ops.count; j++) {
            const struct per_op_stats *op = &phase->ops.items[j];
            if (!op_stats_has(&op->figures.stats, TIMING_FIRST_EVENT))
                continue;
            TEXT(name);
            if (result->phases.count > 1)
                text_format(&name, "%s.", phase->name);
            text_add(&name, slice_of(op->name));
            add_stream_row(&rows, name.data ?: "", &op->figures);
            count++;
        }
    }
    if (count > 1)
        text_format(into, "\n%-*s %10s %10s %9s" CELL " %9s" CELL "\n%s", NAME_WIDTH, "Stream",
                    "events", "events/s", "first p50", "p99", "gap p50", "p99", rows.data);
}

static void add_journey_row(struct text *into, const char *indent,
                            const struct journey_stats *journey, uint64_t duration_ns)
{
    static const double percents[] = {50, 99, 100};
    const struct op_stats *stats = &journey->stats;
    uint64_t total = op_stats_stanzas(stats), ok = stats->stanzas[STANZA_OK];
    add_name(into, indent, journey->name);
    text_format(into, " %10" PRIu64 " %7.2f%% %10.1f", total,
                100 * (double)(total - ok) / (double)MAX(total, 1),
                duration_ns ? (double)ok * SECOND / (double)duration_ns : 0);
    for (size_t i = 0; i < COUNT_OF(percents); i++) {
        struct quantity time = duration_format(histogram_percentile(&stats->stanza, percents[i]));
        text_format(into, CELL, stats->stanza.count ? time.text : "-");
    }
    text_add(into, SLICE("\n"));
}

void summary_add_journeys(struct text *into, const struct result *result)
{
    bool has_phases = result->phases.count > 1;
    TEXT(rows);
    for (size_t i = 0; i < result->phases.count; i++) {
        const struct phase_result *phase = &result->phases.items[i];
        if (phase->journeys.count == 0 || !op_stats_knows(&phase->all.stats, TIMING_STANZA))
            continue;
        uint64_t duration_ns = period_stats_duration(&phase->all);
        if (has_phases)
            add_journey_row(&rows, "  ", &(struct journey_stats){phase->name, phase->all.stats},
                            duration_ns);
        for (size_t j = 0; j < phase->journeys.count; j++)
            add_journey_row(&rows, has_phases ? "    " : "  ", &phase->journeys.items[j],
                            duration_ns);
    }
    if (rows.size > 0)
        text_format(into, "\n%-*s %10s" CELL " %10s" CELL CELL CELL "\n%s", NAME_WIDTH,
                    has_phases ? "Phase and journey" : "Journey", "stanzas", "errors", "ok/s",
                    "p50", "p99", "max", rows.data);
}

void summary_add_measures(struct text *into, const struct measures *measures)
{
    if (measures->count > 0)
        text_format(into, "\n%-*s %9s %9s %9s %9s %9s %9s\n", NAME_WIDTH, "Measure", "count", "min",
                    "mean", "p50", "p99", "max");
    for (size_t i = 0; i < measures->count; i++) {
        const struct value_histogram *values = &measures->items[i].values;
        add_name(into, "  ", measures->items[i].name);
        text_format(into, " %9" PRIu64 " %9.6g %9.6g %9.6g %9.6g %9.6g\n", values->count,
                    values->min, value_histogram_mean(values),
                    value_histogram_percentile(values, 50), value_histogram_percentile(values, 99),
                    values->max);
    }
}

static void add_timing_row(struct text *into, const char *name, double typical_ns,
                           double slowest_ns)
{
    add_name(into, "  ", name);
    text_format(into, " %10s %10s\n", duration_format((uint64_t)fmin(typical_ns, 0x1p63)).text,
                duration_format((uint64_t)fmin(slowest_ns, 0x1p63)).text);
}

void summary_add_server_timing(struct text *into, const struct op_stats *stats)
{
    const struct server_timing *timing = &stats->timing;
    if (timing->responses == 0)
        return;
    struct timing_sums typical = server_timing_typical(timing);
    struct timing_sums slowest = server_timing_slowest(timing, &stats->response);
    text_format(into, "\n%-*s %10s %10s\n", NAME_WIDTH, "Server-Timing", "typical", "slowest 1%");
    for (unsigned i = 0; i < timing->name_count; i++)
        add_timing_row(into, timing->names[i], typical.parts_ns[i], slowest.parts_ns[i]);
    add_timing_row(into, "(whole response)", typical.response_ns, slowest.response_ns);
}

static int by_rate(const void *a, const void *b)
{
    double a_rate = ((const struct search_trial *)a)->rate,
           b_rate = ((const struct search_trial *)b)->rate;
    return (a_rate > b_rate) - (a_rate < b_rate);
}

static const char *verdict_of(const struct search_trial *trial)
{
    if (trial->met)
        return trial->is_confirmation ? "met, confirmed" : "met";
    return trial->kept_up ? "too much" : "too much (lagging)";
}

void summary_add_trials(struct text *into, const struct result *result)
{
    size_t count = result->trials.count;
    if (count == 0)
        return;
    struct search_trial *trials = must(calloc(count, sizeof *trials));
    qsort(memcpy(trials, result->trials.items, count * sizeof *trials), count, sizeof *trials,
          by_rate);
    text_format(into, "\n%11s %10s" CELL CELL CELL CELL "\n", "Rate tried", "ok/s", "errors", "p50",
                "p90", "p99");
    for (const struct search_trial *trial = trials; trial < trials + count; trial++)
        text_format(into, "%11.1f %10.1f %7.2f%%" CELL CELL CELL "  %s\n", trial->rate,
                    trial->ok_rate, 100 * trial->error_rate, duration_format(trial->p50_ns).text,
                    duration_format(trial->p90_ns).text, duration_format(trial->p99_ns).text,
                    verdict_of(trial));
    free(trials);
}

static void add_spectrum_row(struct text *into, const struct op_stats *stats, double percent)
{
    text_format(into, "%10.5f%%" CELL CELL CELL "\n", percent,
                duration_format(histogram_percentile(&stats->response, percent)).text,
                duration_format(histogram_percentile(&stats->service, percent)).text,
                duration_format(histogram_percentile(&stats->wait, percent)).text);
}

void summary_write_spectrum(struct text *into, const struct op_stats *stats)
{
    /* The share of ops beyond each row, in every power of ten. */
    static const double tails[] = {1, 0.75, 0.5, 0.25};
    text_format(into, "\n" LABEL CELL CELL CELL "\n", "Percentile", "response", "service", "wait");
    for (size_t row = 0;; row++) {
        size_t power = row / COUNT_OF(tails);
        double tail = tails[row % COUNT_OF(tails)] / pow(10, (double)power);
        if (tail * (double)stats->response.count < 1)
            break;
        add_spectrum_row(into, stats, 100 * (1 - tail));
    }
    add_spectrum_row(into, stats, 100);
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
