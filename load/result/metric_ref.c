#include "load/result/metric_ref.h"

#include "base/clock.h"
#include "config/value/units.h"

#include <math.h>
#include <stdio.h>

/* What a figure needs of the phases that it covers. */
struct sum {
    uint64_t ops, count;
    uint64_t start_ns, end_ns, duration_ns;
    uint64_t samples, min_ns, max_ns;
    double sum_ns;
    bool is_partial; /* some phase is from a file that lacks the histogram */
};

enum measure figure_measure(const struct figure *figure)
{
    if (figure->kind <= FIGURE_ELAPSED)
        return MEASURE_TIME;
    return figure->kind == FIGURE_ERROR_RATE ? MEASURE_SHARE : MEASURE_NUMBER;
}

/* NULL if the figure covers nothing of this phase. */
static const struct figures *part_of(const struct figure *figure, const struct phase_result *phase)
{
    if (figure->phase && strcmp(figure->phase, phase->name) != 0)
        return NULL;
    if (!figure->op)
        return &phase->all;
    for (size_t i = 0; i < phase->ops.count; i++)
        if (strcmp(figure->op, phase->ops.items[i].name) == 0)
            return &phase->ops.items[i].figures;
    return NULL;
}

static const struct histogram *histogram_of(const struct figure *figure, const struct figures *part)
{
    return (const void *)((const char *)&part->tally + figure->histogram_offset);
}

static uint64_t count_class(const struct tally *tally, const char *class_name)
{
    uint64_t count = 0;
    for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++)
        if (strcmp(class_name, cause_info(cause)->class_name) == 0)
            count += tally->causes[cause].count;
    return count;
}

static uint64_t count_statuses(const struct figure *figure, const struct counts *statuses)
{
    uint64_t count = 0;
    COUNTS_FOR_EACH(status, statuses)
        if (status.key >= figure->first_status && status.key <= figure->last_status)
            count += status.count;
    return count;
}

static uint64_t count_of(const struct figure *figure, const struct tally *tally)
{
    switch (figure->kind) {
    case FIGURE_OPS:
        return tally_total(tally);
    case FIGURE_FAILED:
        return tally->failed;
    case FIGURE_SKIPPED:
        return tally->skipped;
    case FIGURE_UNSENT:
        return tally->unsent;
    case FIGURE_CUT_OFF:
        return tally->cut_off;
    case FIGURE_RESENT:
        return tally->resent;
    case FIGURE_CAUSE:
        return count_class(tally, figure->class_name);
    case FIGURE_BAD_STATUS:
        return count_statuses(figure, &tally->bad_statuses);
    case FIGURE_STATUS:
        return count_statuses(figure, &tally->statuses);
    default:
        return tally->ok;
    }
}

static void add_part(struct sum *sum, const struct figure *figure, const struct figures *part)
{
    sum->ops +=
        tally_total(&part->tally) - (figure->kind == FIGURE_SKIPPED ? 0 : part->tally.skipped);
    sum->count += count_of(figure, &part->tally);
    sum->start_ns = MIN(sum->start_ns, part->start_ns);
    sum->end_ns = MAX(sum->end_ns, part->start_ns + figures_duration(part));
    sum->duration_ns += figures_duration(part);
    if (figure->kind > FIGURE_MAX)
        return;
    const struct histogram *histogram = histogram_of(figure, part);
    sum->is_partial |=
        histogram == &part->tally.ok_response && !tally_has_ok_response(&part->tally);
    sum->samples += histogram->count;
    sum->min_ns = histogram->count ? MIN(sum->min_ns, histogram->min_ns) : sum->min_ns;
    sum->max_ns = MAX(sum->max_ns, histogram->max_ns);
    sum->sum_ns += histogram->sum_ns;
}

static uint64_t percentile_of(const struct figure *figure, const struct phase_result *phases,
                              size_t count, uint64_t samples)
{
    AT_EXIT(histogram_release) struct histogram merged = {0};
    for (size_t i = 0; i < count; i++) {
        const struct figures *part = part_of(figure, &phases[i]);
        if (!part || histogram_of(figure, part)->count == 0)
            continue;
        if (histogram_of(figure, part)->count == samples)
            return histogram_percentile(histogram_of(figure, part), figure->percent);
        histogram_merge(&merged, histogram_of(figure, part));
    }
    return histogram_percentile(&merged, figure->percent);
}

/* The time between the phases in which an op runs is not held against it. */
static double elapsed_seconds(const struct figure *figure, const struct sum *sum)
{
    uint64_t span_ns = clock_between(sum->start_ns, sum->end_ns);
    return (double)(figure->op ? MIN(span_ns, sum->duration_ns) : span_ns) / SECOND;
}

static double value_of(const struct figure *figure, const struct sum *sum)
{
    double elapsed = elapsed_seconds(figure, sum);
    switch (figure->kind) {
    case FIGURE_MIN:
        return (double)sum->min_ns / SECOND;
    case FIGURE_MEAN:
        return sum->sum_ns / (double)sum->samples / SECOND;
    case FIGURE_MAX:
        return (double)sum->max_ns / SECOND;
    case FIGURE_ELAPSED:
        return elapsed;
    case FIGURE_ERROR_RATE:
        return sum->ops ? (double)(sum->ops - sum->count) / (double)sum->ops : NAN;
    case FIGURE_RATE:
        return sum->ops && elapsed > 0 ? (double)sum->count / elapsed : NAN;
    default:
        return (double)sum->count;
    }
}

struct reading figure_read(const struct figure *figure, const struct phase_result *phases,
                           size_t count)
{
    struct sum sum = {.start_ns = NEVER, .min_ns = NEVER};
    for (size_t i = 0; i < count; i++) {
        const struct figures *part = part_of(figure, &phases[i]);
        if (part)
            add_part(&sum, figure, part);
    }
    if (sum.start_ns == NEVER || sum.is_partial || (figure->kind <= FIGURE_MAX && sum.samples == 0))
        return (struct reading){NAN, sum.ops};
    if (figure->kind != FIGURE_PERCENTILE)
        return (struct reading){value_of(figure, &sum), sum.ops};
    return (struct reading){(double)percentile_of(figure, phases, count, sum.samples) / SECOND,
                            sum.ops};
}

struct figure_text figure_format(const struct figure *figure, double value)
{
    struct figure_text made;
    if (figure_measure(figure) == MEASURE_TIME)
        (void)snprintf(made.text, sizeof made.text, "%s",
                       duration_format((uint64_t)llround(value * SECOND)).text);
    else if (figure->kind == FIGURE_ERROR_RATE)
        (void)snprintf(made.text, sizeof made.text, "%.4g%%", value * 100);
    else
        (void)snprintf(made.text, sizeof made.text, figure->kind == FIGURE_RATE ? "%.1f/s" : "%.0f",
                       value);
    return made;
}
