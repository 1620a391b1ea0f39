#include "load/stats/server_timing.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/strings/quoted.h"
#include "base/strings/token.h"

#include <math.h>

#define LONGEST_MS 1e9

void server_timing_release(struct server_timing *timing)
{
    free(timing->names);
    free(timing->buckets);
    *timing = (struct server_timing){0};
}

int server_timing_name(struct server_timing *timing, struct slice name)
{
    for (unsigned i = 0; i < timing->name_count; i++)
        if (slice_equals(name, slice_of(timing->names[i])))
            return (int)i;
    if (timing->name_count == TIMING_NAMES || name.size >= TIMING_NAME_SIZE || !is_token(name))
        return -1;
    timing->names = must(reallocarray(timing->names, timing->name_count + 1, TIMING_NAME_SIZE));
    *slice_put(timing->names[timing->name_count], name) = '\0';
    return (int)timing->name_count++;
}

static bool parse_milliseconds(struct slice text, double *duration_ns)
{
    if (text.size >= 2 && text.data[0] == '"' && text.data[text.size - 1] == '"')
        text = (struct slice){text.data + 1, text.size - 2};
    char digits[48], *end;
    if (text.size == 0 || text.size >= sizeof digits)
        return false;
    *slice_put(digits, text) = '\0';
    double milliseconds = strtod(digits, &end);
    *duration_ns = milliseconds * (double)MILLISECOND;
    return *end == '\0' && milliseconds >= 0 && milliseconds <= LONGEST_MS;
}

/* Of several `dur` parameters, only the first counts. */
static bool find_duration(struct slice parameters, double *duration_ns)
{
    while (parameters.size > 0) {
        struct slice value = split_unquoted(&parameters, ';');
        if (slice_equals_ignoring_case(split_unquoted(&value, '='), SLICE("dur")))
            return parse_milliseconds(slice_trim(value), duration_ns);
    }
    return false;
}

void server_timing_parse(struct server_timing *timing, struct slice value,
                         struct timing_sums *response)
{
    while (value.size > 0) {
        struct slice parameters = split_unquoted(&value, ',');
        struct slice name = split_unquoted(&parameters, ';');
        double duration_ns;
        int index = find_duration(parameters, &duration_ns) ? server_timing_name(timing, name) : -1;
        if (index >= 0) {
            response->parts_ns[index] += duration_ns;
            response->count = 1;
        }
    }
}

static void add_sums(struct timing_sums *into, const struct timing_sums *from, double weight)
{
    into->count += weight * from->count;
    into->response_ns += weight * from->response_ns;
    for (unsigned i = 0; i < TIMING_NAMES; i++)
        into->parts_ns[i] += weight * from->parts_ns[i];
}

static struct timing_sums *sums_at(struct server_timing *timing, unsigned index)
{
    unsigned at = 0, count = timing->bucket_count;
    while (at < count && timing->buckets[at].index < index)
        at++;
    if (at == count || timing->buckets[at].index != index) {
        size_t size = sizeof *timing->buckets;
        timing->buckets = must(reallocarray(timing->buckets, ++timing->bucket_count, size));
        memmove(&timing->buckets[at + 1], &timing->buckets[at], (count - at) * size);
        timing->buckets[at] = (struct timing_bucket){.index = index};
    }
    return &timing->buckets[at].sums;
}

void server_timing_add(struct server_timing *timing, unsigned bucket,
                       const struct timing_sums *sums)
{
    timing->responses += (uint64_t)sums->count;
    if (sums->count > 0)
        add_sums(sums_at(timing, bucket), sums, 1);
}

void server_timing_merge(struct server_timing *into, const struct server_timing *from)
{
    if (from->responses == 0)
        return;
    int indexes[TIMING_NAMES];
    for (unsigned i = 0; i < from->name_count; i++)
        indexes[i] = server_timing_name(into, slice_of(from->names[i]));
    for (unsigned at = 0; at < from->bucket_count; at++) {
        const struct timing_sums *sums = &from->buckets[at].sums;
        struct timing_sums renamed = {.count = sums->count, .response_ns = sums->response_ns};
        for (unsigned i = 0; i < from->name_count; i++)
            if (indexes[i] >= 0)
                renamed.parts_ns[indexes[i]] = sums->parts_ns[i];
        server_timing_add(into, from->buckets[at].index, &renamed);
    }
}

/* A bucket that lies partly between the two shares of the responses counts in proportion. Where
 * that part is its slow end, `fine`, unless NULL, tells how slow. */
static struct timing_sums mean_between(const struct server_timing *timing, double from, double to,
                                       const struct histogram *fine)
{
    struct timing_sums mean = {0};
    double first = from * (double)timing->responses, last = to * (double)timing->responses;
    double seen = 0;
    for (unsigned i = 0; i < timing->bucket_count; i++) {
        struct timing_sums sums = timing->buckets[i].sums;
        double share = (fmin(seen + sums.count, last) - fmax(seen, first)) / sums.count;
        if (fine && share > 0 && seen < first) {
            double top_ns = histogram_top_mean(fine, timing->buckets[i].index, share);
            sums.response_ns = fmax(sums.response_ns, top_ns * sums.count);
        }
        if (share > 0)
            add_sums(&mean, &sums, share / (last - first));
        seen += sums.count;
    }
    return mean;
}

struct timing_sums server_timing_typical(const struct server_timing *timing)
{
    return mean_between(timing, 0.25, 0.75, NULL);
}

struct timing_sums server_timing_slowest(const struct server_timing *timing,
                                         const struct histogram *response)
{
    return mean_between(timing, 0.99, 1, response);
}
