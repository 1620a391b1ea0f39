#include "http/trace_context.h"

#include "base/clock.h"
#include "base/random.h"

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

static char *put_hex(char *into, uint64_t value, size_t digits)
{
    for (size_t i = digits; i-- > 0; value >>= 4)
        into[i] = "0123456789abcdef"[value & 15];
    return into + digits;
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
    put_hex(put_hex(into, id.high, WORD_DIGITS), id.low, WORD_DIGITS);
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
    at = put_hex(slice_put(at, SLICE("-")), context->span_id, WORD_DIGITS);
    put_hex(slice_put(at, SLICE("-")), context->flags, 2);
    return (struct slice){into, TRACEPARENT_SIZE};
}
