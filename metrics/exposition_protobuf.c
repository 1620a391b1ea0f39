#include "metrics/exposition.h"

#include "base/clock.h"
#include "metrics/collect.h"
#include "metrics/protobuf.h"

#include <math.h>

/* The field numbers of the messages in the package io.prometheus.client. */
enum { FAMILY_NAME = 1, FAMILY_HELP, FAMILY_TYPE, FAMILY_SERIES };
enum { SERIES_LABEL = 1, SERIES_GAUGE, SERIES_COUNTER, SERIES_HISTOGRAM = 7 };
enum { LABEL_NAME = 1, LABEL_VALUE };
enum { NUMBER_VALUE = 1 };
enum { CLASSIC_COUNT = 1, CLASSIC_BOUND, CLASSIC_EXEMPLAR };
enum { EXEMPLAR_LABEL = 1, EXEMPLAR_VALUE, EXEMPLAR_TIME };
enum { TIME_SECONDS = 1, TIME_NANOSECONDS };
enum { SPAN_OFFSET = 1, SPAN_LENGTH };
enum {
    HISTOGRAM_COUNT = 1,
    HISTOGRAM_SUM,
    HISTOGRAM_CLASSIC,
    HISTOGRAM_SCHEMA = 5,
    HISTOGRAM_ZERO_THRESHOLD,
    HISTOGRAM_ZERO_COUNT,
    HISTOGRAM_SPAN = 12,
    HISTOGRAM_DELTA,
    HISTOGRAM_EXEMPLAR = 16,
};

static const struct {
    unsigned number, field;
} types[] = {
    [METRIC_TYPE_COUNTER] = {0, SERIES_COUNTER},
    [METRIC_TYPE_GAUGE] = {1, SERIES_GAUGE},
    [METRIC_TYPE_HISTOGRAM] = {4, SERIES_HISTOGRAM},
};

struct writer {
    struct collector collector;
    struct text *page;
    const struct family_info *family; /* whose message is open, or NULL */
    size_t family_start;
};

static void add_exemplar(struct text *page, unsigned field, const struct exemplar *exemplar)
{
    if (!exemplar)
        return;
    size_t start = protobuf_begin(page, field);
    size_t label = protobuf_begin(page, EXEMPLAR_LABEL);
    protobuf_add_string(page, LABEL_NAME, "trace_id");
    protobuf_add_string(page, LABEL_VALUE, exemplar->trace_id);
    protobuf_end(page, label);
    protobuf_add_double(page, EXEMPLAR_VALUE, (double)exemplar->duration_ns / SECOND);
    size_t time = protobuf_begin(page, EXEMPLAR_TIME);
    protobuf_add_unsigned(page, TIME_SECONDS, exemplar->time_ns / SECOND);
    protobuf_add_unsigned(page, TIME_NANOSECONDS, exemplar->time_ns % SECOND);
    protobuf_end(page, time);
    protobuf_end(page, start);
}

static void add_classic_buckets(struct text *page, const struct series *series)
{
    uint64_t counts[CLASSIC_BOUND_COUNT];
    buckets_to_classic(series->distribution->buckets, counts);
    for (unsigned i = 0; i < CLASSIC_BOUND_COUNT; i++) {
        size_t start = protobuf_begin(page, HISTOGRAM_CLASSIC);
        protobuf_add_unsigned(page, CLASSIC_COUNT, counts[i]);
        protobuf_add_double(page, CLASSIC_BOUND, (double)classic_bounds[i].ns / SECOND);
        add_exemplar(page, CLASSIC_EXEMPLAR, series_exemplar(series, i));
        protobuf_end(page, start);
    }
}

static void add_span(struct text *page, int offset, unsigned length)
{
    size_t start = protobuf_begin(page, HISTOGRAM_SPAN);
    protobuf_add_signed(page, SPAN_OFFSET, offset);
    protobuf_add_unsigned(page, SPAN_LENGTH, length);
    protobuf_end(page, start);
}

/* A span is a run of buckets in use. Its offset counts from the end of the one before, or for the
 * first, from the bucket that ends at one second. */
static void add_spans(struct text *page, const uint64_t *counts)
{
    int previous_end = -FIRST_NATIVE_BOUND;
    for (int end = 1; end <= NATIVE_BOUND_COUNT; end++) {
        int first = end;
        while (end <= NATIVE_BOUND_COUNT && counts[end])
            end++;
        if (end > first) {
            add_span(page, first - previous_end, end - first);
            previous_end = end;
        }
    }
}

static void add_deltas(struct text *page, const uint64_t *counts)
{
    uint64_t previous = 0;
    for (unsigned i = 1; i <= NATIVE_BOUND_COUNT; i++) {
        if (counts[i]) {
            protobuf_add_signed(page, HISTOGRAM_DELTA, (int64_t)(counts[i] - previous));
            previous = counts[i];
        }
    }
}

/* The first bucket is the zero bucket, and what is above every bound goes in the next one up. */
static void add_native_buckets(struct text *page, const struct distribution *distribution)
{
    uint64_t counts[NATIVE_BOUND_COUNT + 1];
    buckets_to_native(distribution->buckets, counts);
    protobuf_add_signed(page, HISTOGRAM_SCHEMA, NATIVE_SCHEMA);
    protobuf_add_double(page, HISTOGRAM_ZERO_THRESHOLD,
                        exp2(ldexp(FIRST_NATIVE_BOUND, -NATIVE_SCHEMA)));
    protobuf_add_unsigned(page, HISTOGRAM_ZERO_COUNT, counts[0]);
    add_spans(page, counts);
    add_deltas(page, counts);
}

static void add_histogram(struct text *page, const struct series *series)
{
    const struct distribution *distribution = series->distribution;
    protobuf_add_unsigned(page, HISTOGRAM_COUNT, distribution->count);
    protobuf_add_double(page, HISTOGRAM_SUM, distribution->sum_ns / SECOND);
    add_classic_buckets(page, series);
    add_native_buckets(page, distribution);
    for (unsigned i = 0; i < EXEMPLAR_COUNT; i++)
        add_exemplar(page, HISTOGRAM_EXEMPLAR, series_exemplar(series, i));
}

static void add_label(struct text *page, struct label label)
{
    size_t start = protobuf_begin(page, SERIES_LABEL);
    protobuf_add_string(page, LABEL_NAME, label.name);
    size_t value_start = protobuf_begin(page, LABEL_VALUE);
    label_text_add(page, label.value, LABEL_BARE);
    protobuf_end(page, value_start);
    protobuf_end(page, start);
}

static void add_value(struct text *page, const struct series *series)
{
    size_t start = protobuf_begin(page, types[series->family->type].field);
    if (series->distribution)
        add_histogram(page, series);
    else
        protobuf_add_double(page, NUMBER_VALUE, series->value);
    protobuf_end(page, start);
}

static void end_family(struct writer *writer)
{
    if (writer->family)
        protobuf_end(writer->page, writer->family_start);
}

static void begin_family(struct writer *writer, const struct family_info *family)
{
    writer->family = family;
    writer->family_start = writer->page->size;
    protobuf_add_string(writer->page, FAMILY_NAME, family->name);
    protobuf_add_string(writer->page, FAMILY_HELP, family->help);
    protobuf_add_unsigned(writer->page, FAMILY_TYPE, types[family->type].number);
}

static void write_series(struct collector *collector, const struct series *series)
{
    struct writer *writer = CONTAINER_OF(collector, struct writer, collector);
    if (series->family != writer->family) {
        end_family(writer);
        begin_family(writer, series->family);
    }
    size_t start = protobuf_begin(writer->page, FAMILY_SERIES);
    for (size_t i = 0; i < series->label_count; i++)
        add_label(writer->page, series->labels[i]);
    add_value(writer->page, series);
    protobuf_end(writer->page, start);
}

void metrics_write_protobuf(struct text *text, void (*pause)(void))
{
    struct writer writer = {.collector = {write_series, pause}, .page = text};
    if (metrics_collect(&writer.collector) < 0)
        text->failed = true;
    end_family(&writer);
}
