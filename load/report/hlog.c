#include "load/report/hlog.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/strings/base64.h"
#include "base/strings/percent.h"

#include <zlib.h>

enum {
    PLAIN_COOKIE = 0x1c849313,
    COMPRESSED_COOKIE = 0x1c849314,
    PLAIN_HEADER_SIZE = 40,
    COMPRESSED_HEADER_SIZE = 8,
    LONGEST_COUNT = 9,
    PLAIN_LIMIT = PLAIN_HEADER_SIZE + LONGEST_COUNT * HISTOGRAM_BUCKETS,
    COMPRESSED_LIMIT = PLAIN_LIMIT + PLAIN_LIMIT / 8,
};

/* Too large for a fiber's stack. */
struct scratch {
    uint8_t plain[PLAIN_LIMIT];
    uint8_t compressed[COMPRESSED_LIMIT];
};

static uint8_t *put_big_endian(uint8_t *into, uint64_t value, unsigned size)
{
    while (size--)
        *into++ = (uint8_t)(value >> 8 * size);
    return into;
}

/* Seven bits a byte, the least first; the last possible byte has all eight. */
static uint8_t *put_varint(uint8_t *into, uint64_t value)
{
    for (unsigned size = 1; size < LONGEST_COUNT && value >= 0x80; size++, value >>= 7)
        *into++ = (uint8_t)(value | 0x80);
    *into++ = (uint8_t)value;
    return into;
}

/* In zigzag form, where a negative number stands for a run of empty buckets. */
static uint8_t *put_counts(uint8_t *into, const struct histogram *histogram)
{
    unsigned next = 0;
    COUNTS_FOR_EACH(bucket, &histogram->buckets) {
        if (bucket.key > next)
            into = put_varint(into, 2 * (uint64_t)(bucket.key - next) - 1);
        into = put_varint(into, 2 * bucket.count);
        next = bucket.key + 1;
    }
    return into;
}

static size_t encode(uint8_t *plain, const struct histogram *histogram)
{
    const uint64_t one_as_a_double = UINT64_C(0x3ff0000000000000);
    size_t size = (size_t)(put_counts(plain + PLAIN_HEADER_SIZE, histogram) - plain);
    uint8_t *at = put_big_endian(plain, PLAIN_COOKIE, 4);
    at = put_big_endian(at, size - PLAIN_HEADER_SIZE, 4);
    at = put_big_endian(at, 0, 4); /* the index of the first bucket */
    at = put_big_endian(at, HISTOGRAM_DIGITS, 4);
    at = put_big_endian(at, 1, 8); /* the least value, and then the greatest */
    at = put_big_endian(at, (UINT64_C(1) << HISTOGRAM_VALUE_BITS) - 1, 8);
    put_big_endian(at, one_as_a_double, 8); /* what values are scaled by */
    return size;
}

static void write_interval(struct text *into, const struct period_stats *figures,
                           struct scratch *scratch)
{
    const struct histogram *histogram = &figures->stats.response;
    uLongf size = COMPRESSED_LIMIT - COMPRESSED_HEADER_SIZE;
    if (compress(scratch->compressed + COMPRESSED_HEADER_SIZE, &size, scratch->plain,
                 encode(scratch->plain, histogram)) != Z_OK) {
        into->failed = true;
        return;
    }
    put_big_endian(put_big_endian(scratch->compressed, COMPRESSED_COOKIE, 4), size, 4);
    text_format(into, "%.3f,%.3f,%.3f,", (double)figures->start_ns / SECOND,
                (double)period_stats_duration(figures) / SECOND,
                (double)histogram->max_ns / MILLISECOND);
    struct slice bytes = {(const char *)scratch->compressed, size + COMPRESSED_HEADER_SIZE};
    text_add_base64(into, bytes, BASE64_STANDARD);
    text_add(into, SLICE("\n"));
}

/* Commas, spaces and line breaks would end the tag. */
static void write_tag(struct text *into, const char *name)
{
    text_add(into, SLICE("Tag="));
    text_add_percent_encoded(into, slice_of(name), PERCENT_LIST_ITEM);
    text_add(into, SLICE(","));
}

void hlog_write(struct text *into, const struct result *result)
{
    double started_at = (double)result->started_at_ns / SECOND;
    text_format(into,
                "#[Histogram log format version 1.3]\n"
                "#[StartTime: %.3f (seconds since epoch)]\n"
                "#[BaseTime: %.3f (seconds since epoch)]\n"
                "\"StartTimestamp\",\"Interval_Length\",\"Interval_Max\","
                "\"Interval_Compressed_Histogram\"\n",
                started_at, started_at);
    struct scratch *scratch = must(malloc(sizeof *scratch));
    for (size_t i = 0; i < result->phases.count; i++) {
        const struct phase_result *phase = &result->phases.items[i];
        write_interval(into, &phase->all, scratch);
        for (size_t j = 0; j < phase->ops.count; j++) {
            write_tag(into, phase->ops.items[j].name);
            write_interval(into, &phase->ops.items[j].figures, scratch);
        }
    }
    free(scratch);
}
