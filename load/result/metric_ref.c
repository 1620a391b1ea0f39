#include "load/result/metric_ref.h"

#include "base/clock.h"
#include "config/value/units.h"

#include <math.h>
#include <stdio.h>

/* What a figure needs of the phases that it covers. */
struct sum {
    uint64_t ops, count;
    uint64_t start_ns, end_ns, duration_ns;
    uint64_t examples, min_ns, max_ns;
    double sum_ns;
    bool is_partial; /* some phase is from a file that lacks the histogram */
};

enum dimension metric_ref_dimension(const struct metric_ref *metric)
{
    if (metric->kind <= METRIC_REF_ELAPSED && !metric->measure)
        return DIMENSION_TIME;
    return metric->kind == METRIC_REF_ERROR_RATE ? DIMENSION_SHARE : DIMENSION_NUMBER;
}

/* NULL if the figure covers nothing of this phase. */
static const struct period_stats *part_of(const struct metric_ref *metric,
                                          const struct phase_result *phase)
{
    if (metric->phase && strcmp(metric->phase, phase->name) != 0)
        return NULL;
    if (!metric->op)
        return &phase->all;
    for (size_t i = 0; i < phase->ops.count; i++)
        if (strcmp(metric->op, phase->ops.items[i].name) == 0)
            return &phase->ops.items[i].figures;
    return NULL;
}

/* The same, but for a journey only its own. */
static const struct op_stats *stats_of(const struct metric_ref *metric,
                                       const struct phase_result *phase)
{
    const struct period_stats *part = part_of(metric, phase);
    if (!part)
        return NULL;
    return metric->journey ? journey_list_find(&phase->journeys, metric->journey) : &part->stats;
}

static uint64_t count_class(const struct op_stats *stats, const char *class_name)
{
    uint64_t count = 0;
    for (enum error_kind cause = ERROR_KIND_NONE + 1; cause < ERROR_KIND_COUNT; cause++)
        if (strcmp(class_name, error_kind_info(cause)->class_name) == 0)
            count += stats->causes[cause].count;
    return count;
}

static uint64_t count_statuses(const struct metric_ref *metric, const struct counts *statuses)
{
    uint64_t count = 0;
    COUNTS_FOR_EACH(status, statuses)
        if (status.key >= metric->first_status && status.key <= metric->last_status)
            count += status.count;
    return count;
}

static uint64_t count_of(const struct metric_ref *metric, const struct op_stats *stats)
{
    switch (metric->kind) {
    case METRIC_REF_OPS:
        return op_stats_total(stats);
    case METRIC_REF_FAILED:
        return stats->failed;
    case METRIC_REF_SKIPPED:
        return stats->skipped;
    case METRIC_REF_UNSENT:
        return stats->unsent;
    case METRIC_REF_CUT_OFF:
        return stats->cut_off;
    case METRIC_REF_RESENT:
        return stats->resent;
    case METRIC_REF_CAUSE:
        return count_class(stats, metric->class_name) +
               count_statuses(metric, &stats->bad_statuses);
    case METRIC_REF_BAD_STATUS:
        return count_statuses(metric, &stats->bad_statuses);
    case METRIC_REF_STATUS:
        return count_statuses(metric, &stats->statuses);
    default:
        return stats->ok;
    }
}

static uint64_t count_stanzas(const struct metric_ref *metric, const struct op_stats *stats)
{
    switch (metric->kind) {
    case METRIC_REF_OPS:
        return op_stats_stanzas(stats);
    case METRIC_REF_FAILED:
        return stats->stanzas[STANZA_FAILED];
    case METRIC_REF_CUT_OFF:
        return stats->stanzas[STANZA_CUT_OFF];
    default:
        return stats->stanzas[STANZA_OK];
    }
}

static void add_part(struct sum *sum, const struct metric_ref *metric,
                     const struct period_stats *part, const struct op_stats *stats)
{
    bool is_of_events = metric->timing == TIMING_EVENT_GAP;
    if (metric->timing == TIMING_STANZA) {
        sum->ops += op_stats_stanzas(stats);
        sum->count += count_stanzas(metric, stats);
    } else {
        sum->ops +=
            op_stats_total(stats) - (metric->kind == METRIC_REF_SKIPPED ? 0 : stats->skipped);
        sum->count += is_of_events ? op_stats_events(stats) : count_of(metric, stats);
    }
    uint64_t duration_ns =
        is_of_events ? period_stats_streaming_time(part) : period_stats_duration(part);
    sum->start_ns = MIN(sum->start_ns, part->start_ns);
    sum->end_ns = MAX(sum->end_ns, part->start_ns + duration_ns);
    sum->duration_ns += duration_ns;
    sum->is_partial |= !op_stats_knows(&part->stats, metric->timing);

    const struct histogram *histogram = op_stats_histogram(stats, metric->timing);
    sum->examples += histogram->count;
    sum->min_ns = histogram->count ? MIN(sum->min_ns, histogram->min_ns) : sum->min_ns;
    sum->max_ns = MAX(sum->max_ns, histogram->max_ns);
    sum->sum_ns += histogram->sum_ns;
}

static uint64_t percentile_of(const struct metric_ref *metric, const struct phase_result *phases,
                              size_t count, uint64_t examples)
{
    AT_EXIT(histogram_release) struct histogram merged = {0};
    for (size_t i = 0; i < count; i++) {
        const struct op_stats *stats = stats_of(metric, &phases[i]);
        if (!stats)
            continue;
        const struct histogram *histogram = op_stats_histogram(stats, metric->timing);
        if (histogram->count == examples)
            return histogram_percentile(histogram, metric->percent);
        histogram_merge(&merged, histogram);
    }
    return histogram_percentile(&merged, metric->percent);
}

/* The time between the phases in which an op runs is not held against it. */
static double elapsed_seconds(const struct metric_ref *metric, const struct sum *sum)
{
    uint64_t span_ns = clock_between(sum->start_ns, sum->end_ns);
    return (double)(metric->op || metric->journey ? MIN(span_ns, sum->duration_ns) : span_ns) /
           SECOND;
}

static double value_of(const struct metric_ref *metric, const struct sum *sum)
{
    double elapsed = elapsed_seconds(metric, sum);
    switch (metric->kind) {
    case METRIC_REF_MIN:
        return (double)sum->min_ns / SECOND;
    case METRIC_REF_MEAN:
        return sum->sum_ns / (double)sum->examples / SECOND;
    case METRIC_REF_MAX:
        return (double)sum->max_ns / SECOND;
    case METRIC_REF_ELAPSED:
        return elapsed;
    case METRIC_REF_ERROR_RATE:
        return sum->ops ? (double)(sum->ops - sum->count) / (double)sum->ops : NAN;
    case METRIC_REF_RATE:
        return (sum->ops || sum->count) && elapsed > 0 ? (double)sum->count / elapsed : NAN;
    case METRIC_REF_STREAM_RATE:
        return sum->sum_ns >= 1 ? (double)sum->examples * SECOND / sum->sum_ns : NAN;
    default:
        return (double)sum->count;
    }
}

static double value_of_measure(const struct metric_ref *metric,
                               const struct value_histogram *values)
{
    if (metric->kind == METRIC_REF_COUNT)
        return (double)values->count;
    if (values->count == 0)
        return NAN;
    switch (metric->kind) {
    case METRIC_REF_MIN:
        return values->min;
    case METRIC_REF_MEAN:
        return value_histogram_mean(values);
    case METRIC_REF_MAX:
        return values->max;
    case METRIC_REF_SUM:
        return values->sum;
    default:
        return value_histogram_percentile(values, metric->percent);
    }
}

static struct metric_value read_measure(const struct metric_ref *metric,
                                        const struct phase_result *phases, size_t count)
{
    AT_EXIT(value_histogram_release) struct value_histogram merged = {0};
    uint64_t ops = 0;
    for (size_t i = 0; i < count; i++) {
        const struct op_stats *stats = stats_of(metric, &phases[i]);
        if (!stats)
            continue;
        const struct value_histogram *values = measures_find(&stats->measures, metric->measure);
        if (values)
            value_histogram_merge(&merged, values);
        ops += op_stats_total(stats) - stats->skipped;
    }
    return (struct metric_value){value_of_measure(metric, &merged), ops};
}

struct metric_value metric_ref_read(const struct metric_ref *metric,
                                    const struct phase_result *phases, size_t count)
{
    if (metric->measure)
        return read_measure(metric, phases, count);
    struct sum sum = {.start_ns = NEVER, .min_ns = NEVER};
    for (size_t i = 0; i < count; i++) {
        const struct op_stats *stats = stats_of(metric, &phases[i]);
        if (stats)
            add_part(&sum, metric, part_of(metric, &phases[i]), stats);
    }
    if (sum.start_ns == NEVER || sum.is_partial ||
        (metric->kind <= METRIC_REF_MAX && sum.examples == 0))
        return (struct metric_value){NAN, sum.ops};
    if (metric->kind != METRIC_REF_PERCENTILE)
        return (struct metric_value){value_of(metric, &sum), sum.ops};
    return (struct metric_value){
        (double)percentile_of(metric, phases, count, sum.examples) / SECOND, sum.ops};
}

struct metric_text metric_ref_format(const struct metric_ref *metric, double value)
{
    struct metric_text made;
    if (metric_ref_dimension(metric) == DIMENSION_TIME)
        (void)snprintf(made.text, sizeof made.text, "%s",
                       duration_format((uint64_t)llround(value * SECOND)).text);
    else if (metric->measure)
        (void)snprintf(made.text, sizeof made.text, "%.10g", value);
    else if (metric->kind == METRIC_REF_ERROR_RATE)
        (void)snprintf(made.text, sizeof made.text, "%.4g%%", value * 100);
    else
        (void)snprintf(made.text, sizeof made.text, metric_ref_is_rate(metric) ? "%.1f/s" : "%.0f",
                       value);
    return made;
}
