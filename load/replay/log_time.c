#include "load/replay/log_time.h"

#include "base/clock.h"

enum { FIRST_YEAR = 1970, LAST_YEAR = 2399, MONTHS = 12 };

/* The first fault is kept, so that one check at the end is enough. */
struct cursor {
    struct slice rest;
    bool failed;
};

struct date {
    int year, month, day; /* the last two from 1 */
};

static bool skip(struct cursor *cursor, char byte)
{
    bool is_next = cursor->rest.size > 0 && *cursor->rest.data == byte;
    cursor->rest = slice_after(cursor->rest, is_next);
    return is_next;
}

static void expect(struct cursor *cursor, char byte)
{
    cursor->failed |= !skip(cursor, byte);
}

static bool is_at_digit(const struct cursor *cursor)
{
    return cursor->rest.size > 0 && *cursor->rest.data >= '0' && *cursor->rest.data <= '9';
}

static int take_number(struct cursor *cursor, int digits, int least, int most)
{
    int number = 0;
    for (; digits > 0 && is_at_digit(cursor); digits--) {
        number = 10 * number + (*cursor->rest.data - '0');
        cursor->rest = slice_after(cursor->rest, 1);
    }
    cursor->failed |= digits > 0 || number < least || number > most;
    return cursor->failed ? least : number;
}

static int take_month_name(struct cursor *cursor)
{
    static const char names[MONTHS][4] = {"jan", "feb", "mar", "apr", "may", "jun",
                                          "jul", "aug", "sep", "oct", "nov", "dec"};
    char name[4] = "";
    for (size_t i = 0; i < MIN(cursor->rest.size, (size_t)3); i++)
        name[i] = ascii_lower(cursor->rest.data[i]);
    for (int month = 0; month < MONTHS; month++) {
        if (memcmp(name, names[month], sizeof name) == 0) {
            cursor->rest = slice_after(cursor->rest, 3);
            return month + 1;
        }
    }
    cursor->failed = true;
    return 1;
}

/* With the separator before the hour. */
static struct date take_date(struct cursor *cursor)
{
    struct date date;
    if (slice_starts_with(slice_after(cursor->rest, 2), SLICE("/"))) {
        date.day = take_number(cursor, 2, 1, 31);
        expect(cursor, '/');
        date.month = take_month_name(cursor);
        expect(cursor, '/');
        date.year = take_number(cursor, 4, FIRST_YEAR, LAST_YEAR);
    } else {
        date.year = take_number(cursor, 4, FIRST_YEAR, LAST_YEAR);
        expect(cursor, '-');
        date.month = take_number(cursor, 2, 1, MONTHS);
        expect(cursor, '-');
        date.day = take_number(cursor, 2, 1, 31);
    }
    cursor->failed |= !skip(cursor, ':') && !skip(cursor, 'T') && !skip(cursor, ' ');
    return date;
}

/* Years begin in March here, which puts the leap day last. */
static int64_t day_number(struct date date)
{
    int year = date.year - (date.month < 3), month = (date.month + 9) % MONTHS;
    return 365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + date.day;
}

static int64_t take_days(struct cursor *cursor)
{
    struct date date = take_date(cursor);
    struct date next_month = {date.year + date.month / MONTHS, date.month % MONTHS + 1, 1};
    cursor->failed |= day_number(date) >= day_number(next_month);
    return day_number(date) - day_number((struct date){FIRST_YEAR, 1, 1});
}

/* In seconds east of UTC. */
static int take_zone(struct cursor *cursor)
{
    skip(cursor, ' ');
    int sign = skip(cursor, '+') ? 1 : skip(cursor, '-') ? -1 : 0;
    if (sign == 0) {
        skip(cursor, 'Z');
        return 0;
    }
    int hours = take_number(cursor, 2, 0, 23);
    skip(cursor, ':');
    return sign * 60 * (60 * hours + take_number(cursor, 2, 0, 59));
}

bool log_time_take(struct slice *rest, uint64_t *time_ns, bool *has_only_seconds)
{
    struct cursor cursor = {.rest = *rest};
    int64_t hours = 24 * take_days(&cursor);
    hours += take_number(&cursor, 2, 0, 23);
    expect(&cursor, ':');
    int64_t minutes = 60 * hours + take_number(&cursor, 2, 0, 59);
    expect(&cursor, ':');
    int64_t seconds = 60 * minutes + take_number(&cursor, 2, 0, 60);

    uint64_t fraction_ns = 0;
    *has_only_seconds = !skip(&cursor, '.');
    for (uint64_t unit_ns = SECOND / 10;
         !*has_only_seconds && !cursor.failed && is_at_digit(&cursor); unit_ns /= 10)
        fraction_ns += unit_ns * (uint64_t)take_number(&cursor, 1, 0, 9);
    seconds -= take_zone(&cursor);
    if (cursor.failed || seconds < 0)
        return false;
    *time_ns = (uint64_t)seconds * SECOND + fraction_ns;
    *rest = cursor.rest;
    return true;
}
