/* The functions of templates that work on values. Those that make random ones are in
 * placeholder.c. */
#include "load/template/template_internal.h"

#include "base/clock.h"
#include "base/strings/base64.h"
#include "base/strings/percent.h"
#include "http/date.h"
#include "load/expr/expression.h"
#include "tls/digest.h"

#include <math.h>
#include <stdio.h>

#define FUNCTION(name)                                                                   \
    static int name(const struct value *arguments, __attribute__((unused)) size_t count, \
                    __attribute__((unused)) struct arena *arena, struct value *result)

#define LAST_SECOND_OF_9999 253402300799.0

static bool is_word(struct value value, const char *word)
{
    return slice_equals(value.text, slice_of(word));
}

/* Leaves `*number` alone for an argument that was left out. */
static int read_number(struct value value, double *number)
{
    return !value.text.data || term_to_number(term_of_text(value.text), number) ? 0 : -EDOM;
}

static int give_text(struct slice text, struct value *result)
{
    *result = (struct value){.text = text};
    return text.data ? 0 : -ENOMEM;
}

static int give_base64(struct slice bytes, enum base64_alphabet alphabet, struct arena *arena,
                       struct value *result)
{
    char *start = arena_allocate(arena, BASE64_SIZE(bytes.size));
    size_t size = start ? (size_t)(base64_put(start, bytes, alphabet) - start) : 0;
    return give_text((struct slice){start, size}, result);
}

static int give_digest(const char digest[static SHA256_SIZE], struct value encoding,
                       struct arena *arena, struct value *result)
{
    if (encoding.text.data && !is_word(encoding, "hex"))
        return give_base64((struct slice){digest, SHA256_SIZE},
                           is_word(encoding, "base64") ? BASE64_STANDARD : BASE64_URL, arena,
                           result);
    char hex[2 * SHA256_SIZE];
    for (size_t i = 0; i < sizeof hex; i++)
        hex[i] = "0123456789abcdef"[(unsigned char)digest[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return give_text(ARENA_JOIN(arena, {hex, sizeof hex}), result);
}

FUNCTION(apply_base64)
{
    return give_base64(arguments->text, BASE64_STANDARD, arena, result);
}

FUNCTION(apply_base64url)
{
    return give_base64(arguments->text, BASE64_URL, arena, result);
}

FUNCTION(apply_urlencode)
{
    *result = (struct value){.text = arguments->text};
    return percent_encode(&result->text, PERCENT_COMPONENT, arena);
}

FUNCTION(apply_sha256)
{
    char digest[SHA256_SIZE];
    if (!digest_sha256(arguments[0].text, digest))
        return -ENOMEM;
    return give_digest(digest, arguments[1], arena, result);
}

FUNCTION(apply_hmac_sha256)
{
    char digest[SHA256_SIZE];
    if (!digest_hmac_sha256(arguments[0].text, arguments[1].text, digest))
        return -ENOMEM;
    return give_digest(digest, arguments[2], arena, result);
}

FUNCTION(apply_concat)
{
    struct slice *parts = arena_array(arena, count, sizeof *parts);
    if (!parts)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        parts[i] = arguments[i].text;
    return give_text(arena_join(arena, parts, count), result);
}

static int give_calendar_time(uint64_t time_ms, struct value format, struct arena *arena,
                              struct value *result)
{
    char text[2 * HTTP_DATE_SIZE];
    time_t seconds = (time_t)(time_ms / 1000);
    if (is_word(format, "http")) {
        http_date_format(seconds, text);
        return give_text(ARENA_JOIN(arena, {text, HTTP_DATE_SIZE}), result);
    }
    struct tm fields;
    size_t size = strftime(text, sizeof text, is_word(format, "date") ? "%F" : "%FT%T",
                           gmtime_r(&seconds, &fields));
    if (is_word(format, "iso_ms"))
        size +=
            (size_t)snprintf(text + size, sizeof text - size, ".%03u", (unsigned)(time_ms % 1000));
    if (!is_word(format, "date"))
        text[size++] = 'Z';
    return give_text(ARENA_JOIN(arena, {text, size}), result);
}

FUNCTION(apply_now)
{
    double offset_s = 0;
    TRY(read_number(arguments[1], &offset_s));
    uint64_t now_ms = clock_read(CLOCK_REALTIME) / MILLISECOND;
    double time_ms = (double)now_ms + round(offset_s * 1000);
    if (time_ms < 0 || time_ms / 1000 > LAST_SECOND_OF_9999)
        return -EDOM;
    if (count == 0 || is_word(arguments[0], "s"))
        return value_of_number(floor(time_ms / 1000), arena, result);
    if (is_word(arguments[0], "ms"))
        return value_of_number(time_ms, arena, result);
    return give_calendar_time((uint64_t)time_ms, arguments[0], arena, result);
}

FUNCTION(apply_floor)
{
    double number = 0;
    TRY(read_number(arguments[0], &number));
    return value_of_number(floor(number), arena, result);
}

FUNCTION(apply_round)
{
    double number = 0, places = 0;
    TRY(read_number(arguments[0], &number));
    TRY(read_number(arguments[1], &places));
    double scale = pow(10, trunc(places));
    return value_of_number(round(number * scale) / scale, arena, result);
}

/* The result has the sign of the divisor, so that it can serve as an index. */
FUNCTION(apply_mod)
{
    double dividend = 0, divisor = 0;
    TRY(read_number(arguments[0], &dividend));
    TRY(read_number(arguments[1], &divisor));
    if (fabs(dividend) >= 0x1p53)
        return -EDOM;
    double rest = fmod(dividend, divisor);
    return value_of_number(rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest, arena,
                           result);
}

FUNCTION(apply_number)
{
    *result = (struct value){slice_trim(arguments->text), .is_json = true};
    if (is_json_number(result->text))
        return 0;
    double number = 0;
    TRY(read_number(*result, &number));
    return value_of_number(number, arena, result);
}

FUNCTION(apply_string)
{
    return give_text(arguments->text, result);
}

static const char *const encodings[] = {"hex", "base64", "base64url", NULL};
static const char *const time_formats[] = {"s", "ms", "iso", "iso_ms", "date", "http", NULL};

const struct template_function template_functions[] = {
    {"now", "now([FORMAT[, OFFSET]])", 0, 2, apply_now, time_formats, .reads_clock = true},
    {"concat", "concat(VALUE, ...)", 1, SIZE_MAX, .apply = apply_concat},
    {"base64", "base64(VALUE)", 1, 1, .apply = apply_base64},
    {"base64url", "base64url(VALUE)", 1, 1, .apply = apply_base64url},
    {"urlencode", "urlencode(VALUE)", 1, 1, .apply = apply_urlencode},
    {"sha256", "sha256(VALUE[, ENCODING])", 1, 2, apply_sha256, encodings, .word_index = 1},
    {"hmac_sha256", "hmac_sha256(KEY, VALUE[, ENCODING])", 2, 3, apply_hmac_sha256, encodings,
     .word_index = 2},
    {"floor", "floor(NUMBER)", 1, 1, .apply = apply_floor},
    {"round", "round(NUMBER[, PLACES])", 1, 2, .apply = apply_round},
    {"mod", "mod(NUMBER, DIVISOR)", 2, 2, .apply = apply_mod},
    {"number", "number(VALUE)", 1, 1, .apply = apply_number},
    {"string", "string(VALUE)", 1, 1, .apply = apply_string},
    {"default", "default(VALUE, FALLBACK)", 2, 2, .apply = NULL},
    {0},
};
