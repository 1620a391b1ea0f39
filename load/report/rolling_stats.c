#include "load/report/rolling_stats.h"

#include "base/clock.h"

/* Just short of a second, so that a look that comes a little early still closes it. */
#define WINDOW_NS (900 * MILLISECOND)

void rolling_stats_release(struct rolling_stats *rolling)
{
    histogram_release(&rolling->response);
    *rolling = (struct rolling_stats){0};
}

/* Good for percentiles only. */
static struct histogram difference_of(const struct histogram *later,
                                      const struct histogram *earlier)
{
    struct histogram difference = {.count = later->count - earlier->count};
    difference.max_ns = difference.count ? later->max_ns : 0;
    COUNTS_FOR_EACH(bucket, &later->buckets)
        counts_add(&difference.buckets, bucket.key,
                   bucket.count - counts_get(&earlier->buckets, bucket.key));
    return difference;
}

static struct window_stats measure(struct rolling_stats *rolling, const struct op_stats *stats,
                                   uint64_t span_ns)
{
    double seconds = (double)MAX(span_ns, 1) / (double)SECOND;
    uint64_t ok = stats->ok - rolling->ok, failed = stats->failed - rolling->failed;
    AT_EXIT(histogram_release)
    struct histogram difference = difference_of(&stats->response, &rolling->response);
    return (struct window_stats){
        .ok_rate = (double)ok / seconds,
        .ended_rate = (double)(ok + failed) / seconds,
        .event_rate = (double)(op_stats_events(stats) - rolling->events) / seconds,
        .p50_ns = histogram_percentile(&difference, 50),
        .p90_ns = histogram_percentile(&difference, 90),
        .p99_ns = histogram_percentile(&difference, 99),
    };
}

static void close_window(struct rolling_stats *rolling, const struct op_stats *stats,
                         uint64_t elapsed_ns)
{
    if (rolling->count == ROLLING_HISTORY)
        memmove(rolling->history, rolling->history + 1,
                --rolling->count * sizeof *rolling->history);
    rolling->history[rolling->count++] = rolling->now;
    rolling->at_ns = elapsed_ns;
    rolling->ok = stats->ok;
    rolling->failed = stats->failed;
    rolling->events = op_stats_events(stats);
    histogram_release(&rolling->response);
    histogram_merge(&rolling->response, &stats->response);
}

void rolling_stats_update(struct rolling_stats *rolling, const struct op_stats *stats,
                          uint64_t elapsed_ns)
{
    uint64_t span_ns = clock_between(rolling->at_ns, elapsed_ns);
    if (span_ns >= WINDOW_NS || rolling->count == 0)
        rolling->now = measure(rolling, stats, span_ns);
    if (span_ns >= WINDOW_NS)
        close_window(rolling, stats, elapsed_ns);
}
