#include "load/protobuf/time_text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

/* The years 1 to 9999, and 10,000 years. */
#define FIRST_SECOND INT64_C(-62135596800)
#define LAST_SECOND INT64_C(253402300799)
#define MOST_SECONDS INT64_C(315576000000)

enum { NANOS_DIGITS = 9, MOST_NANOS = 999999999 };

static bool take(struct slice *rest, char letter)
{
    bool is_next = rest->size && ascii_lower(*rest->data) == letter;
    *rest = slice_after(*rest, is_next);
    return is_next;
}

static struct slice take_digits(struct slice *rest)
{
    size_t size = 0;
    while (size < rest->size && rest->data[size] >= '0' && rest->data[size] <= '9')
        size++;
    struct slice digits = slice_first(*rest, size);
    *rest = slice_after(*rest, size);
    return digits;
}

static bool take_number(struct slice *rest, size_t size, int most, int *number)
{
    struct slice digits = take_digits(rest);
    uint64_t value;
    if (digits.size != size || !slice_to_number(digits, &value))
        return false;
    *number = (int)value;
    return *number <= most;
}

static bool take_fraction(struct slice *rest, int64_t *nanos)
{
    *nanos = 0;
    if (!take(rest, '.'))
        return true;
    struct slice digits = take_digits(rest);
    for (size_t i = 0; i < NANOS_DIGITS; i++)
        *nanos = *nanos * 10 + (i < digits.size ? digits.data[i] - '0' : 0);
    return digits.size > 0 && digits.size <= NANOS_DIGITS;
}

static bool take_zone(struct slice *rest, int *offset)
{
    *offset = 0;
    if (take(rest, 'z'))
        return true;
    int sign = take(rest, '+') ? 1 : -take(rest, '-'), hours, minutes;
    if (!sign || !take_number(rest, 2, 23, &hours) || !take(rest, ':') ||
        !take_number(rest, 2, 59, &minutes))
        return false;
    *offset = sign * (hours * 60 + minutes) * 60;
    return true;
}

bool timestamp_parse(struct slice text, struct protobuf_time *time)
{
    struct tm date = {0};
    int year, month, offset;
    if (!take_number(&text, 4, 9999, &year) || !take(&text, '-') ||
        !take_number(&text, 2, 12, &month) || !take(&text, '-') ||
        !take_number(&text, 2, 31, &date.tm_mday) || !(take(&text, 't') || take(&text, ' ')) ||
        !take_number(&text, 2, 23, &date.tm_hour) || !take(&text, ':') ||
        !take_number(&text, 2, 59, &date.tm_min) || !take(&text, ':') ||
        !take_number(&text, 2, 59, &date.tm_sec) || !take_fraction(&text, &time->nanos) ||
        !take_zone(&text, &offset) || text.size)
        return false;
    date.tm_year = year - 1900;
    date.tm_mon = month - 1;
    time->seconds = timegm(&date) - offset;
    /* timegm moves a day that the month does not have into another. */
    return date.tm_mon == month - 1 && time->seconds >= FIRST_SECOND &&
           time->seconds <= LAST_SECOND;
}

bool duration_text_parse(struct slice text, struct protobuf_time *time)
{
    int64_t sign = take(&text, '-') ? -1 : 1, nanos;
    uint64_t seconds;
    if (!slice_to_number(take_digits(&text), &seconds) || seconds > MOST_SECONDS ||
        !take_fraction(&text, &nanos) || !slice_equals(text, SLICE("s")))
        return false;
    *time = (struct protobuf_time){sign * (int64_t)seconds, sign * nanos};
    return true;
}

static void add_fraction(struct text *json, int64_t nanos)
{
    int digits = NANOS_DIGITS;
    for (; digits > 0 && nanos % 1000 == 0; digits -= 3)
        nanos /= 1000;
    if (digits)
        text_format(json, ".%0*" PRId64, digits, nanos);
}

bool timestamp_add_json(struct text *json, struct protobuf_time time)
{
    struct tm date;
    if (time.seconds < FIRST_SECOND || time.seconds > LAST_SECOND || time.nanos < 0 ||
        time.nanos > MOST_NANOS || !gmtime_r(&(time_t){time.seconds}, &date))
        return false;
    text_format(json, "\"%04d-%02d-%02dT%02d:%02d:%02d", date.tm_year + 1900, date.tm_mon + 1,
                date.tm_mday, date.tm_hour, date.tm_min, date.tm_sec);
    add_fraction(json, time.nanos);
    text_add(json, SLICE("Z\""));
    return true;
}

bool duration_add_json(struct text *json, struct protobuf_time time)
{
    bool is_negative = time.seconds < 0 || time.nanos < 0;
    if (time.seconds < -MOST_SECONDS || time.seconds > MOST_SECONDS ||
        labs(time.nanos) > MOST_NANOS || (is_negative && (time.seconds > 0 || time.nanos > 0)))
        return false;
    text_format(json, "\"%s%ld", is_negative ? "-" : "", labs(time.seconds));
    add_fraction(json, labs(time.nanos));
    text_add(json, SLICE("s\""));
    return true;
}
