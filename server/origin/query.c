#include "server/origin/query.h"

#include "config/value/units.h"

enum { VALUE_LIMIT = 1024 };

#define ROUNDING_SLACK 1e-6

static int parse_status(struct slice text, uint64_t *status, struct problem *problem)
{
    if (slice_to_number(text, status) && *status >= 200 && *status <= 599)
        return 0;
    return problem_set(problem, -EINVAL, "\"%.*s\" is not a status from 200 to 599",
                       SLICE_FORMAT(text));
}

static int parse_fault(struct slice text, uint64_t *fault, struct problem *problem)
{
    static const char *const names[] = {[FAULT_NONE] = "none",
                                        [FAULT_RESET] = "reset",
                                        [FAULT_TRUNCATE] = "truncate",
                                        [FAULT_HANG] = "hang"};
    for (*fault = 0; *fault < COUNT_OF(names); ++*fault)
        if (slice_equals(text, slice_of(names[*fault])))
            return 0;
    return problem_set(problem, -EINVAL, "\"%.*s\" is not reset, truncate, hang or none",
                       SLICE_FORMAT(text));
}

static const struct key {
    struct slice name;
    int (*parse)(struct slice text, uint64_t *value, struct problem *problem);
    size_t offset;
} keys[] = {
    {SLICE_INIT("size"), size_parse, offsetof(struct origin_query, size)},
    {SLICE_INIT("delay"), duration_parse, offsetof(struct origin_query, delay_ns)},
    {SLICE_INIT("spin"), duration_parse, offsetof(struct origin_query, spin_ns)},
    {SLICE_INIT("status"), parse_status, offsetof(struct origin_query, status)},
    {SLICE_INIT("chunks"), count_parse, offsetof(struct origin_query, chunks)},
    {SLICE_INIT("interval"), duration_parse, offsetof(struct origin_query, interval_ns)},
    {SLICE_INIT("fault"), parse_fault, offsetof(struct origin_query, fault)},
};

static int draw(const struct key *key, struct slice list, double lot, uint64_t *drawn,
                struct problem *problem)
{
    double total = 0;
    do {
        struct slice share = slice_split(&list, ',');
        struct slice text = slice_split(&share, ':');
        uint64_t value;
        double percent = 100 - total;
        TRY(key->parse(text, &value, problem));
        if (share.size > 0)
            TRY(number_parse(slice_split(&share, '%'), &percent, problem));
        if (lot >= total && lot < total + percent)
            *drawn = value;
        total += percent;
    } while (list.size > 0 && total <= 100 + ROUNDING_SLACK);
    return total <= 100 + ROUNDING_SLACK
               ? 0
               : problem_set(problem, -EINVAL, "the shares add up to more than 100");
}

static int apply(const struct key *key, struct slice value, struct origin_query *query,
                 struct random *random, struct problem *problem)
{
    if (value.size > VALUE_LIMIT)
        return problem_set(problem, -EINVAL, "%s: the value is too long", key->name.data);
    /* Clients often encode the colons and commas of a list. */
    char storage[VALUE_LIMIT];
    struct problem reason;
    uint64_t *member = (uint64_t *)((char *)query + key->offset);
    if (draw(key, slice_percent_decode(value, storage), 100 * random_fraction(random), member,
             &reason) < 0)
        return problem_set(problem, -EINVAL, "%s: %s", key->name.data, reason.text);
    return 0;
}

int origin_query_parse(struct origin_query *query, struct slice text, struct random *random,
                       struct problem *problem)
{
    *query = (struct origin_query){.size = SIZE_NOT_ASKED, .status = 200};
    while (text.size > 0) {
        struct slice value = slice_split(&text, '&');
        struct slice name = slice_split(&value, '=');
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            if (slice_equals(name, keys[i].name))
                TRY(apply(&keys[i], value, query, random, problem));
    }
    return 0;
}
