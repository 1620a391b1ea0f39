#include "http/trace_context.h"

#include "base/clock.h"
#include "base/random.h"

#include <endian.h>
#include <sys/random.h>
#include <unistd.h>

enum { WORD_DIGITS = 16, INVALID_VERSION = 0xff };

/* Two streams, so that 128 bits of seed set threads and processes apart. */
static _Thread_local struct {
    struct random streams[2];
    unsigned turn;
    bool seeded;
} source;

static void seed(void)
{
    if (getrandom(source.streams, sizeof source.streams, GRND_INSECURE) < 0) {
        source.streams[0].state = clock_now();
        source.streams[1].state = (uint64_t)gettid();
    }
    source.seeded = true;
}

PER_THREAD_ACCESSOR uint64_t span_id_make(void)
{
    if (UNLIKELY(!source.seeded))
        seed();
    return random_next(&source.streams[source.turn++ % COUNT_OF(source.streams)]) ?: 1;
}

/* Eight digits at once, since every request pays for these, whether it is sampled or not. */
static char *put_half(char *into, uint32_t half)
{
    const uint64_t each_byte = UINT64_C(0x0101010101010101);
    uint64_t values = half;
    values = (values | values << 16) & UINT64_C(0x0000ffff0000ffff);
    values = (values | values << 8) & UINT64_C(0x00ff00ff00ff00ff);
    values = (values | values << 4) & each_byte * 0xf;
    uint64_t letters = (values + each_byte * 6) >> 4 & each_byte;
    uint64_t digits = htobe64(values + each_byte * '0' + letters * ('a' - '0' - 10));
    return slice_put(into, (struct slice){(const char *)&digits, sizeof digits});
}

static char *put_word(char *into, uint64_t word)
{
    return put_half(put_half(into, (uint32_t)(word >> 32)), (uint32_t)word);
}

/* Upper case is not valid. */
static bool read_hex(struct slice digits, size_t size, uint64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < digits.size; i++) {
        char digit = digits.data[i];
        if ((digit < '0' || digit > '9') && (digit < 'a' || digit > 'f'))
            return false;
        *value = *value << 4 | (uint64_t)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
    }
    return digits.size == size;
}

struct slice trace_id_format(struct trace_id id, char into[static TRACE_ID_DIGITS])
{
    put_word(put_word(into, id.high), id.low);
    return (struct slice){into, TRACE_ID_DIGITS};
}

bool trace_id_parse(struct slice digits, struct trace_id *id)
{
    return read_hex(slice_first(digits, WORD_DIGITS), WORD_DIGITS, &id->high) &&
           read_hex(slice_after(digits, WORD_DIGITS), WORD_DIGITS, &id->low) &&
           (id->high || id->low);
}

static bool parse(struct slice text, struct trace_context *context)
{
    struct slice rest = text;
    uint64_t version, flags;
    if (!read_hex(slice_split(&rest, '-'), 2, &version) || version == INVALID_VERSION ||
        !trace_id_parse(slice_split(&rest, '-'), &context->trace_id) ||
        !read_hex(slice_split(&rest, '-'), WORD_DIGITS, &context->span_id) ||
        !read_hex(slice_split(&rest, '-'), 2, &flags))
        return false;
    context->flags = flags & (TRACE_SAMPLED | TRACE_RANDOM);
    return context->span_id && (version > 0 || text.size == TRACEPARENT_SIZE);
}

bool traceparent_read(const struct http_fields *fields, struct trace_context *context)
{
    uint32_t index = 0;
    struct slice value = http_fields_next(fields, TRACEPARENT, &index);
    return value.data && !http_fields_next(fields, TRACEPARENT, &index).data &&
           parse(value, context);
}

struct slice traceparent_format(const struct trace_context *context,
                                char into[static TRACEPARENT_SIZE])
{
    char *at = slice_put(into, SLICE("00-"));
    at += trace_id_format(context->trace_id, at).size;
    at = put_word(slice_put(at, SLICE("-")), context->span_id);
    *slice_put(at, SLICE("-0")) = (char)('0' + (context->flags & (TRACE_SAMPLED | TRACE_RANDOM)));
    return (struct slice){into, TRACEPARENT_SIZE};
}
