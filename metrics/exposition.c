#include "metrics/exposition.h"

#include "base/clock.h"
#include "metrics/collect.h"

#include <math.h>

struct writer {
    struct collector collector;
    struct text *text;
    const struct family_info *family; /* whose heading was written last */
    struct text labels;               /* of the current series, escaped once for all its lines */
};

/* The size of the UTF-8 character at the start of `text`, or 0 if it is malformed. */
static size_t character_size(struct slice text)
{
    static const uint32_t lowest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const unsigned char *bytes = (const unsigned char *)text.data;
    if (bytes[0] < 0x80)
        return 1;
    size_t size = __builtin_clz(~((uint32_t)bytes[0] << 24));
    if (size < 2 || size > 4 || size > text.size)
        return 0;
    uint32_t code = bytes[0] & (0x7f >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= lowest[size] && code <= 0x10ffff && !is_surrogate ? size : 0;
}

/* Prometheus drops a whole scrape for one byte that is not UTF-8, so those are spelled out. */
static void add_escaped(struct text *text, struct slice value)
{
    while (value.size) {
        char first = value.data[0];
        size_t size = character_size(value);
        if (!size)
            text_format(text, "\\\\x%02x", (unsigned char)first);
        else if (first == '\\' || first == '"' || first == '\n')
            text_format(text, "\\%c", first == '\n' ? 'n' : first);
        else
            text_add(text, slice_first(value, size));
        value = slice_after(value, MAX(size, 1));
    }
}

static void add_label(struct text *labels, struct label label)
{
    if (labels->size)
        text_add(labels, SLICE(","));
    text_add(labels, slice_of(label.name));
    text_add(labels, SLICE("=\""));
    add_escaped(labels, label.value);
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

static void write_line(struct writer *writer, const char *suffix, double value)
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
    text_add(text, SLICE("\n"));
}

static void write_bucket(struct writer *writer, const char *bound, uint64_t count)
{
    size_t own_labels_size = writer->labels.size;
    add_label(&writer->labels, (struct label){"le", slice_of(bound)});
    write_line(writer, "_bucket", (double)count);
    writer->labels.size = own_labels_size;
}

static void write_histogram(struct writer *writer, const struct distribution *distribution)
{
    uint64_t count = 0;
    for (unsigned classic = 0, bucket = 0; classic < CLASSIC_BOUND_COUNT; classic++) {
        while (bucket_bound_ns(bucket) <= classic_bounds[classic].ns)
            count += distribution->buckets[bucket++];
        write_bucket(writer, classic_bounds[classic].seconds, count);
    }
    write_bucket(writer, "+Inf", distribution->count);
    write_line(writer, "_sum", distribution->sum_ns / SECOND);
    write_line(writer, "_count", (double)distribution->count);
}

static void write_series(struct collector *collector, const struct series *series)
{
    struct writer *writer = CONTAINER_OF(collector, struct writer, collector);
    const struct family_info *family = series->family;
    if (family != writer->family)
        text_format(writer->text, "# HELP %s %s\n# TYPE %s %s\n", family->name, family->help,
                    family->name, metric_type_name(family->type));
    writer->family = family;

    writer->labels.size = 0;
    for (size_t i = 0; i < series->label_count; i++)
        add_label(&writer->labels, series->labels[i]);
    if (series->distribution)
        write_histogram(writer, series->distribution);
    else
        write_line(writer, "", series->value);
}

void metrics_write_prometheus(struct text *text, void (*pause)(void))
{
    struct writer writer = {.collector = {write_series, pause}, .text = text};
    if (metrics_collect(&writer.collector) < 0 || writer.labels.failed)
        text->failed = true;
    text_release(&writer.labels);
}
