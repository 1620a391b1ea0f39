#include "metrics/collect.h"

#include "base/clock.h"
#include "base/strings/utf8.h"
#include "metrics/process.h"
#include "metrics/registry.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

/* A series that starts at zero lets Prometheus see its first rise. In a family larger than this,
 * the zeroes would be most of the page. */
enum { FULL_FAMILY_LIMIT = 1000 };

/* To Prometheus, a label with an empty value is no label. */
static void add_label(struct series *series, const char *name, struct slice value)
{
    if (value.size)
        series->labels[series->label_count++] = (struct label){name, value};
}

static void collect_value(struct collector *collector, const struct metric *metric,
                          struct series series)
{
    /* Workers are read one after another, so the sum may include a decrement but miss the increment
     * that came before it. */
    int64_t added = cells_sum(&metric->cells, 0);
    series.value = metric->set_value + (double)MAX(added, 0);
    if (strstr(series.family->name, "_seconds"))
        series.value /= SECOND;
    collector->take(collector, &series);
}

static void collect_observed(struct collector *collector, const struct metric *metric,
                             struct series series)
{
    series.value = registry_observe(metric);
    if (!isnan(series.value))
        collector->take(collector, &series);
}

static void collect_histogram(struct collector *collector, const struct metric *metric,
                              struct series series)
{
    struct exemplar exemplars[EXEMPLAR_COUNT];
    series.exemplars = exemplars_read(&metric->exemplars, exemplars) ? exemplars : NULL;
    struct distribution distribution;
    cells_distribution(&metric->cells, &distribution);
    series.distribution = &distribution;
    collector->take(collector, &series);
}

static void collect_variant(struct collector *collector, const struct metric *metric,
                            struct series series, unsigned variant)
{
    const struct variant_label *label = series.family->variant;
    char digits[DECIMAL_SIZE];
    add_label(&series, label->name,
              label->value ? slice_of(label->value(variant)) : slice_from_number(digits, variant));
    series.value = (double)cells_sum(&metric->cells, variant);
    collector->take(collector, &series);
}

static void collect_variants(struct collector *collector, const struct metric *metric,
                             struct series series)
{
    const struct variant_label *label = series.family->variant;
    unsigned variant = 0;
    while (variant < label->always_exposed)
        collect_variant(collector, metric, series, variant++);
    while ((variant = cells_next_variant(&metric->cells, variant)) < label->count)
        collect_variant(collector, metric, series, variant++);
}

static void collect_metric(struct collector *collector, const struct metric *metric)
{
    const struct family_info *family = family_info(metric->family);
    struct series series = {.family = family};
    for (size_t i = 0; family->labels[i]; i++)
        add_label(&series, family->labels[i], slice_of(metric->values[i]));

    if (family->type == METRIC_TYPE_HISTOGRAM)
        collect_histogram(collector, metric, series);
    else if (family->variant)
        collect_variants(collector, metric, series);
    else if (metric->is_observed)
        collect_observed(collector, metric, series);
    else
        collect_value(collector, metric, series);
}

static bool has_never_counted(const struct metric *metric)
{
    return family_info(metric->family)->type != METRIC_TYPE_GAUGE &&
           cells_are_empty(&metric->cells) && metric->set_value == 0;
}

int metrics_collect_family(struct collector *collector, enum metric_family family)
{
    size_t count;
    struct metric **metrics = registry_open_family(family, &count);
    if (!metrics)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        if (count <= FULL_FAMILY_LIMIT || !has_never_counted(metrics[i]))
            collect_metric(collector, metrics[i]);
        metric_close(metrics[i]);
        if (collector->pause)
            collector->pause();
    }
    free(metrics);
    return 0;
}

int metrics_collect(struct collector *collector)
{
    for (unsigned family = 0; family < METRIC_FAMILY_COUNT; family++)
        TRY(metrics_collect_family(collector, family));
    for (const struct process_family *family = process_families; family->read; family++) {
        struct series series = {.family = &family->info, .value = family->read()};
        if (!isnan(series.value))
            collector->take(collector, &series);
    }
    return 0;
}

void label_text_add(struct text *text, struct slice value, enum label_quoting quoting)
{
    while (value.size) {
        char first = value.data[0];
        size_t size = utf8_decode(value, &(uint32_t){0});
        if (!size)
            text_format(text, "%sx%02x", quoting == LABEL_QUOTED ? "\\\\" : "\\",
                        (unsigned char)first);
        else if (quoting == LABEL_QUOTED && (first == '\\' || first == '"' || first == '\n'))
            text_format(text, "\\%c", first == '\n' ? 'n' : first);
        else
            text_add(text, slice_first(value, size));
        value = slice_after(value, MAX(size, 1));
    }
}
