#include "config/value/units.h"

#include "base/clock.h"

#include <stdio.h>

/* Numbers are held in billionths, which keeps nine decimals exact. */
typedef unsigned __int128 billionths;
enum { ONE = 1000000000 };

struct unit {
    const char *suffix;
    uint64_t scale;
    bool printed; /* those that are printed stand in rising order */
};

struct dimension {
    const char *noun, *examples;
    bool (*suffix_equals)(struct slice a, struct slice b);
    struct unit units[11];
};

static const struct dimension durations = {
    "duration",
    "250us, 10ms, 1.5s, 2m or 1h",
    slice_equals,
    {{"ns", 1, true},
     {"us", MICROSECOND, true},
     {"µs", MICROSECOND, false},
     {"ms", MILLISECOND, true},
     {"s", SECOND, true},
     {"m", 60 * SECOND, true},
     {"h", 3600 * SECOND, true}},
};

static const struct dimension sizes = {
    "size",
    "512, 64KiB or 1MB",
    slice_equals_ignoring_case,
    {{"B", 1, true},
     {"KiB", UINT64_C(1) << 10, true},
     {"MiB", UINT64_C(1) << 20, true},
     {"GiB", UINT64_C(1) << 30, true},
     {"TiB", UINT64_C(1) << 40, true},
     {"", 1, false},
     {"kB", 1000, false},
     {"MB", 1000000, false},
     {"GB", 1000000000, false},
     {"TB", 1000000000000, false}},
};

static const struct dimension counts = {
    "number",
    "100, 10k or 1M",
    slice_equals,
    {{"", 1, true},
     {"k", 1000, true},
     {"K", 1000, false},
     {"M", 1000000, true},
     {"G", 1000000000, true}},
};

static const billionths too_large = (billionths)UINT64_MAX * ONE;

/* Takes from `rest` a run of digits, or a run of anything else. */
static struct slice take_run(struct slice *rest, bool digits)
{
    size_t size = 0;
    while (size < rest->size && (rest->data[size] >= '0' && rest->data[size] <= '9') == digits)
        size++;
    struct slice run = slice_first(*rest, size);
    *rest = slice_after(*rest, size);
    return run;
}

static int take_decimal(struct slice *rest, billionths *number)
{
    struct slice whole = take_run(rest, true), fraction = {0};
    if (slice_starts_with(*rest, SLICE("."))) {
        *rest = slice_after(*rest, 1);
        fraction = take_run(rest, true);
    }
    if (!whole.size && !fraction.size)
        return -EINVAL;
    uint64_t units = 0;
    if (whole.size && !slice_to_number(whole, &units))
        return -ERANGE;
    *number = (billionths)units * ONE;
    for (size_t i = 0, place = ONE / 10; i < fraction.size; i++, place /= 10)
        *number += (billionths)place * (unsigned)(fraction.data[i] - '0');
    return 0;
}

/* Takes a number and its unit from `rest`, and adds their product to `sum`. */
static int add_term(const struct dimension *dimension, struct slice *rest, billionths *sum)
{
    billionths number;
    TRY(take_decimal(rest, &number));
    struct slice suffix = slice_trim(take_run(rest, false));
    const struct unit *unit = dimension->units;
    while (unit->suffix && !dimension->suffix_equals(suffix, slice_of(unit->suffix)))
        unit++;
    if (!unit->suffix)
        return -EINVAL;
    if (number > too_large / unit->scale)
        return -ERANGE;
    *sum += number * unit->scale;
    return *sum < too_large ? 0 : -ERANGE;
}

static int measure(const struct dimension *dimension, struct slice text, billionths *sum,
                   struct problem *problem)
{
    struct slice rest = text;
    int result;
    *sum = 0;
    do
        result = add_term(dimension, &rest, sum);
    while (result == 0 && rest.size && dimension == &durations);

    if (result == 0 && !rest.size)
        return 0;
    text = slice_first(text, 80);
    if (result == -ERANGE)
        return problem_set(problem, -EINVAL, "\"%.*s\" is too large", SLICE_FORMAT(text));
    if (slice_starts_with(text, SLICE("-")))
        return problem_set(problem, -EINVAL, "\"%.*s\" is negative", SLICE_FORMAT(text));
    return problem_set(problem, -EINVAL, "\"%.*s\" is not a %s such as %s", SLICE_FORMAT(text),
                       dimension->noun, dimension->examples);
}

static int measure_whole(const struct dimension *dimension, struct slice text, uint64_t *value,
                         struct problem *problem)
{
    billionths sum;
    TRY(measure(dimension, text, &sum, problem));
    /* 1.1KiB is a fair way to ask for 1126 bytes; 1.5 of anything counted is a mistake. */
    if (sum % ONE && (dimension == &counts || sum < ONE))
        return problem_set(problem, -EINVAL, "\"%.*s\" is %s", SLICE_FORMAT(text),
                           dimension == &counts ? "not a whole number" : "too small");
    *value = (uint64_t)(sum / ONE);
    return 0;
}

static bool is_bare_number(struct slice text, billionths *number)
{
    return take_decimal(&text, number) == 0 && !text.size;
}

int duration_parse(struct slice text, uint64_t *duration_ns, struct problem *problem)
{
    billionths number;
    if (!is_bare_number(text, &number))
        return measure_whole(&durations, text, duration_ns, problem);
    if (number)
        return problem_set(problem, -EINVAL, "\"%.*s\" needs a unit, as in %.*ss or %.*sms",
                           SLICE_FORMAT(text), SLICE_FORMAT(text), SLICE_FORMAT(text));
    *duration_ns = 0;
    return 0;
}

int seconds_parse(struct slice text, uint64_t *duration_ns, struct problem *problem)
{
    billionths seconds;
    if (!is_bare_number(text, &seconds))
        return duration_parse(text, duration_ns, problem);
    if (seconds >= NEVER)
        return problem_set(problem, -EINVAL, "\"%.*s\" is too large", SLICE_FORMAT(text));
    *duration_ns = (uint64_t)seconds;
    return 0;
}

int size_parse(struct slice text, uint64_t *bytes, struct problem *problem)
{
    return measure_whole(&sizes, text, bytes, problem);
}

int count_parse(struct slice text, uint64_t *count, struct problem *problem)
{
    return measure_whole(&counts, text, count, problem);
}

int number_parse(struct slice text, double *number, struct problem *problem)
{
    billionths sum;
    TRY(measure(&counts, text, &sum, problem));
    *number = (double)sum / ONE;
    return 0;
}

static struct quantity format(const struct dimension *dimension, uint64_t value)
{
    const struct unit *best = dimension->units;
    for (const struct unit *unit = best + 1; unit->suffix; unit++)
        if (unit->printed && unit->scale <= value)
            best = unit;

    struct quantity quantity;
    char *end = quantity.text + snprintf(quantity.text, sizeof quantity.text, "%.2f",
                                         (double)value / (double)best->scale);
    while (end[-1] == '0')
        end--;
    if (end[-1] == '.')
        end--;
    *slice_put(end, slice_of(best->suffix)) = '\0';
    return quantity;
}

struct quantity duration_format(uint64_t duration_ns)
{
    if (duration_ns == NEVER)
        return (struct quantity){"none"};
    return duration_ns ? format(&durations, duration_ns) : (struct quantity){"0s"};
}

struct quantity size_format(uint64_t bytes)
{
    return format(&sizes, bytes);
}

struct quantity count_format(uint64_t count)
{
    return format(&counts, count);
}
