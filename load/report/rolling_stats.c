#include "load/report/rolling_stats.h"

#include "base/clock.h"

/* Just short of a second, so that a look that comes a little early still closes it. */
#define WINDOW_NS (900 * MILLISECOND)

void recent_release(struct recent *recent)
{
    histogram_release(&recent->response);
    *recent = (struct recent){0};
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

static struct recent_figures measure(struct recent *recent, const struct tally *tally,
                                     uint64_t span_ns)
{
    double seconds = (double)MAX(span_ns, 1) / (double)SECOND;
    uint64_t ok = tally->ok - recent->ok, failed = tally->failed - recent->failed;
    AT_EXIT(histogram_release)
    struct histogram difference = difference_of(&tally->response, &recent->response);
    return (struct recent_figures){
        .ok_rate = (double)ok / seconds,
        .ended_rate = (double)(ok + failed) / seconds,
        .p50_ns = histogram_percentile(&difference, 50),
        .p90_ns = histogram_percentile(&difference, 90),
        .p99_ns = histogram_percentile(&difference, 99),
    };
}

static void close_window(struct recent *recent, const struct tally *tally, uint64_t elapsed_ns)
{
    if (recent->count == RECENT_HISTORY)
        memmove(recent->history, recent->history + 1, --recent->count * sizeof *recent->history);
    recent->history[recent->count++] = recent->now;
    recent->at_ns = elapsed_ns;
    recent->ok = tally->ok;
    recent->failed = tally->failed;
    histogram_release(&recent->response);
    histogram_merge(&recent->response, &tally->response);
}

void recent_update(struct recent *recent, const struct tally *tally, uint64_t elapsed_ns)
{
    uint64_t span_ns = clock_between(recent->at_ns, elapsed_ns);
    if (span_ns >= WINDOW_NS || recent->count == 0)
        recent->now = measure(recent, tally, span_ns);
    if (span_ns >= WINDOW_NS)
        close_window(recent, tally, elapsed_ns);
}
