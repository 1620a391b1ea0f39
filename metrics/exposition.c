#include "metrics/exposition.h"

#include "base/clock.h"
#include "metrics/collect.h"

#include <math.h>

enum dialect { PROMETHEUS, OPENMETRICS };

struct writer {
    struct collector collector;
    struct text *text;
    enum dialect dialect;
    const struct family_info *family; /* whose heading was written last */
    struct text labels;               /* of the current series, escaped once for all its lines */
};

static void add_label(struct text *labels, struct label label)
{
    if (labels->size)
        text_add(labels, SLICE(","));
    text_add(labels, slice_of(label.name));
    text_add(labels, SLICE("=\""));
    label_text_add(labels, label.value, LABEL_QUOTED);
    text_add(labels, SLICE("\""));
}

/* Nearly every value is a count, and printf would be most of the cost of a large scrape. */
static void add_number(struct text *text, double value)
{
    char digits[DECIMAL_SIZE];
    if (value >= 0 && value < 0x1p64 && value == (double)(uint64_t)value)
        text_add(text, slice_from_number(digits, (uint64_t)value));
    else if (value == INFINITY)
        text_add(text, SLICE("+Inf"));
    else
        text_format(text, "%.15g", value);
}

static void write_sample(struct writer *writer, const char *suffix, double value)
{
    struct text *text = writer->text;
    text_add(text, slice_of(writer->family->name));
    text_add(text, slice_of(suffix));
    if (writer->labels.size) {
        text_add(text, SLICE("{"));
        text_add(text, text_slice(&writer->labels));
        text_add(text, SLICE("}"));
    }
    text_add(text, SLICE(" "));
    add_number(text, value);
}

static void write_line(struct writer *writer, const char *suffix, double value)
{
    write_sample(writer, suffix, value);
    text_add(writer->text, SLICE("\n"));
}

static void write_bucket(struct writer *writer, const char *bound, uint64_t count,
                         const struct exemplar *exemplar)
{
    size_t own_labels_size = writer->labels.size;
    add_label(&writer->labels, (struct label){"le", slice_of(bound)});
    if (writer->dialect == OPENMETRICS && !bound[strspn(bound, "0123456789")]) {
        writer->labels.size--; /* its canonical form of le="1" is le="1.0" */
        text_add(&writer->labels, SLICE(".0\""));
    }
    write_sample(writer, "_bucket", (double)count);
    if (exemplar && writer->dialect == OPENMETRICS)
        text_format(writer->text, " # {trace_id=\"%s\"} %.9f %.3f", exemplar->trace_id,
                    (double)exemplar->duration_ns / SECOND, (double)exemplar->time_ns / SECOND);
    text_add(writer->text, SLICE("\n"));
    writer->labels.size = own_labels_size;
}

static void write_histogram(struct writer *writer, const struct series *series)
{
    const struct distribution *distribution = series->distribution;
    uint64_t counts[CLASSIC_BOUND_COUNT];
    buckets_to_classic(distribution->buckets, counts);
    for (unsigned i = 0; i < CLASSIC_BOUND_COUNT; i++)
        write_bucket(writer, classic_bounds[i].seconds, counts[i], series_exemplar(series, i));
    write_bucket(writer, "+Inf", distribution->count, series_exemplar(series, CLASSIC_BOUND_COUNT));
    write_line(writer, "_sum", distribution->sum_ns / SECOND);
    write_line(writer, "_count", (double)distribution->count);
}

static void write_heading(struct writer *writer, const struct family_info *family)
{
    struct slice name = slice_of(family->name);
    if (writer->dialect == OPENMETRICS && family->type == METRIC_TYPE_COUNTER)
        name.size -= strlen("_total");
    text_format(writer->text, "# HELP %.*s %s\n# TYPE %.*s %s\n", SLICE_FORMAT(name), family->help,
                SLICE_FORMAT(name), metric_type_name(family->type));
}

static void write_series(struct collector *collector, const struct series *series)
{
    struct writer *writer = CONTAINER_OF(collector, struct writer, collector);
    const struct family_info *family = series->family;
    if (family != writer->family)
        write_heading(writer, family);
    writer->family = family;

    writer->labels.size = 0;
    for (size_t i = 0; i < series->label_count; i++)
        add_label(&writer->labels, series->labels[i]);
    if (series->distribution)
        write_histogram(writer, series);
    else
        write_line(writer, "", series->value);
}

static void write_page(struct text *text, enum dialect dialect, void (*pause)(void))
{
    struct writer writer = {.collector = {write_series, pause}, .text = text, .dialect = dialect};
    if (metrics_collect(&writer.collector) < 0 || writer.labels.failed)
        text->failed = true;
    text_release(&writer.labels);
}

void metrics_write_prometheus(struct text *text, void (*pause)(void))
{
    write_page(text, PROMETHEUS, pause);
}

void metrics_write_openmetrics(struct text *text, void (*pause)(void))
{
    write_page(text, OPENMETRICS, pause);
    text_add(text, SLICE("# EOF\n"));
}
