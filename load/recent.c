#include "load/recent.h"

#include "base/clock.h"

/* Just short of a second, so that a look that comes a little early still closes it. */
#define WINDOW_NS (900 * MILLISECOND)

static void subtract(struct histogram *into, const struct histogram *later,
                     const struct histogram *earlier)
{
    *into = *later;
    into->count -= earlier->count;
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
        into->buckets[i] -= earlier->buckets[i];
}

static struct recent_figures measure(struct recent *recent, const struct tally *tally,
                                     uint64_t span_ns)
{
    double seconds = (double)MAX(span_ns, 1) / (double)SECOND;
    uint64_t ok = tally->ok - recent->ok, failed = tally->failed - recent->failed;
    subtract(&recent->difference, &tally->response, &recent->response);
    return (struct recent_figures){
        .ok_rate = (double)ok / seconds,
        .ended_rate = (double)(ok + failed) / seconds,
        .p50_ns = histogram_percentile(&recent->difference, 50),
        .p90_ns = histogram_percentile(&recent->difference, 90),
        .p99_ns = histogram_percentile(&recent->difference, 99),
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
    recent->response = tally->response;
}

void recent_update(struct recent *recent, const struct tally *tally, uint64_t elapsed_ns)
{
    uint64_t span_ns = clock_between(recent->at_ns, elapsed_ns);
    if (span_ns >= WINDOW_NS || recent->count == 0)
        recent->now = measure(recent, tally, span_ns);
    if (span_ns >= WINDOW_NS)
        close_window(recent, tally, elapsed_ns);
}
