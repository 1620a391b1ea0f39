#include "http/date.h"

#include "sched/fiber.h"

#include <ctype.h>
#include <time.h>

/* weft never leaves the C locale, so the names of days and months are English. */
#define USUAL_FORM "%a, %d %b %Y %H:%M:%S GMT"
#define END_OF_9999_S INT64_C(253402300799)

void http_date_format(int64_t time_s, char into[static HTTP_DATE_SIZE])
{
    time_t time = MIN(MAX(time_s, 0), END_OF_9999_S);
    struct tm parts;
    char text[HTTP_DATE_SIZE + 1];
    strftime(text, sizeof text, USUAL_FORM, gmtime_r(&time, &parts));
    memcpy(into, text, HTTP_DATE_SIZE);
}

PER_THREAD_ACCESSOR void http_date(char into[static HTTP_DATE_SIZE])
{
    static _Thread_local char text[HTTP_DATE_SIZE];
    static _Thread_local uint64_t stale_ns;
    if (UNLIKELY(fiber_now() >= stale_ns)) {
        uint64_t wall_ns = clock_read(CLOCK_REALTIME);
        http_date_format((int64_t)(wall_ns / SECOND), text);
        stale_ns = fiber_after(SECOND - wall_ns % SECOND);
    }
    memcpy(into, text, HTTP_DATE_SIZE);
}

/* Returns false for a day that the month does not have, which timegm carries into another month. */
static bool to_seconds(struct tm parts, int64_t *time_s)
{
    int month = parts.tm_mon;
    parts.tm_sec = MIN(parts.tm_sec, 59); /* a leap second */
    *time_s = timegm(&parts);
    return parts.tm_mon == month;
}

bool http_date_parse(struct slice text, int64_t *time_s)
{
    static const char *const forms[] = {USUAL_FORM, "%A, %d-%b-%y %H:%M:%S GMT",
                                        "%a %b %e %H:%M:%S %Y"};
    char string[sizeof "Wednesday, 01-Jan-70 00:00:00 GMT"];
    if (text.size >= sizeof string)
        return false;
    *slice_put(string, text) = '\0';
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct tm parts = {0};
        if (strptime(string, forms[i], &parts) == string + text.size)
            return to_seconds(parts, time_s);
    }
    return false;
}

enum { NOT_FOUND = -1 };

/* The parts of a cookie's date that have been read so far. */
struct date {
    int hour, minute, second, day, month, year;
};

static bool is_delimiter(unsigned char byte)
{
    return byte == '\t' || (byte >= ' ' && byte <= '~' && byte != ':' && !isalnum(byte));
}

static struct slice take_token(struct slice *rest)
{
    size_t size = 0;
    while (size < rest->size && !is_delimiter((unsigned char)rest->data[size]))
        size++;
    struct slice token = slice_first(*rest, size);
    *rest = slice_after(*rest, size + 1);
    return token;
}

/* Takes all the digits that come next, if there are that many. */
static bool take_number(struct slice *rest, size_t least, size_t most, int *number)
{
    size_t size = 0;
    int value = 0;
    for (; size <= most && size < rest->size && isdigit((unsigned char)rest->data[size]); size++)
        value = value * 10 + (rest->data[size] - '0');
    if (size < least || size > most)
        return false;
    *rest = slice_after(*rest, size);
    *number = value;
    return true;
}

static bool read_time(struct slice token, struct date *date)
{
    int parts[3];
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (!take_number(&token, 1, 2, &parts[i]) ||
            (i + 1 < COUNT_OF(parts) && !slice_starts_with(token, SLICE(":"))))
            return false;
        token = slice_after(token, 1);
    }
    date->hour = parts[0];
    date->minute = parts[1];
    date->second = parts[2];
    return true;
}

static bool read_month(struct slice token, struct date *date)
{
    static const char *const months[] = {"jan", "feb", "mar", "apr", "may", "jun",
                                         "jul", "aug", "sep", "oct", "nov", "dec"};
    for (int month = 0; month < (int)COUNT_OF(months); month++)
        if (slice_equals_ignoring_case(slice_first(token, 3), slice_of(months[month])))
            date->month = month;
    return date->month != NOT_FOUND;
}

/* A token is the first part that it can be, of those still missing. */
static bool read_token(struct slice token, struct date *date)
{
    return (date->hour == NOT_FOUND && read_time(token, date)) ||
           (date->day == NOT_FOUND && take_number(&token, 1, 2, &date->day)) ||
           (date->month == NOT_FOUND && read_month(token, date)) ||
           (date->year == NOT_FOUND && take_number(&token, 2, 4, &date->year));
}

bool http_cookie_date_parse(struct slice text, int64_t *time_s)
{
    struct date date = {.hour = NOT_FOUND, .day = NOT_FOUND, .month = NOT_FOUND, .year = NOT_FOUND};
    while (text.size > 0)
        read_token(take_token(&text), &date);
    if (date.year != NOT_FOUND && date.year < 100)
        date.year += date.year < 70 ? 2000 : 1900;
    if (date.year < 1601 || date.month == NOT_FOUND || date.hour == NOT_FOUND || date.hour > 23 ||
        date.minute > 59 || date.second > 59)
        return false;
    struct tm parts = {date.second, date.minute, date.hour,
                       date.day,    date.month,  .tm_year = date.year - 1900};
    return to_seconds(parts, time_s);
}
