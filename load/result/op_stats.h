/* Counters and latency histograms for some ops. Each worker keeps one for each op of a phase, and
 * they are merged for the result. The memory grows with what is in use. Zeroes are empty. */
#pragma once

#include "base/clock.h"
#include "load/model/sample.h"
#include "load/model/schedule.h"
#include "load/result/examples.h"
#include "load/result/slow_traces.h"
#include "load/stats/histogram.h"
#include "load/stats/measures.h"
#include "load/stats/server_timing.h"
#include "load/stats/trend.h"
#include "metrics/catalog.h"

/* The size of `ops_by_attempts`, whose last element also counts ops with more attempts. */
enum { ATTEMPT_COUNTS = 17 };

/* The times that are measured. Thresholds, result files and reports all go by the table behind
 * timing_info. */
enum timing {
    TIMING_RESPONSE,
    TIMING_SERVICE,
    TIMING_WAIT,
    TIMING_OK,
    TIMING_CONNECT,
    TIMING_TLS,
    TIMING_FIRST_BYTE,
    TIMING_FIRST_EVENT,
    TIMING_EVENT_GAP,
    TIMING_STANZA,
    TIMING_COUNT,
};

/* What a figure is about. A journey has figures of stanzas, an op of ops, and a phase both. */
enum subject { OF_OPS = 1, OF_STANZAS = 2 };

struct timing_info {
    const char *name;
    enum subject subject;
    size_t offset;    /* of its histogram in struct op_stats */
    bool is_optional; /* a result file may lack it */
};

const struct timing_info *timing_info(enum timing timing);

enum stanza_result { STANZA_OK, STANZA_FAILED, STANZA_CUT_OFF, STANZA_RESULT_COUNT };

/* Where a worker's events go for the admin port. The metrics are opened at the first event. */
struct event_metrics {
    const char *phase, *op;
    struct metric *first_event, *event_gap;
};

struct op_stats {
    uint64_t ok, failed, skipped, cut_off, unsent; /* every op is in exactly one */
    uint64_t attempts_ok, attempts_failed;
    uint64_t ops_by_attempts[ATTEMPT_COUNTS];
    uint64_t bytes_sent, body_bytes_received;
    uint64_t connections_opened, resent;
    uint64_t held;                                     /* ops that waited for a stream */
    unsigned allowed_streams;                          /* the fewest that a server allowed, or 0 */
    uint64_t last_due_ns, last_sent_ns, last_ended_ns; /* of ops that were sent */
    uint64_t last_streamed_ns; /* the last end of an op that has events, even if it was cut off */
    struct {
        uint64_t count;
        char *detail; /* the first that was given, or NULL */
    } causes[ERROR_KIND_COUNT];
    struct counts statuses;     /* of whole responses */
    struct counts bad_statuses; /* those of them that count as errors */
    struct examples failures, skip_reasons;
    struct slow_traces slowest;
    struct histogram response, service, wait, ok_response, connect, tls, first_byte, stanza;
    struct histogram first_event, event_gap; /* each event of a stream is in one of them */
    unsigned unknown_timings;                /* a bit for each; see op_stats_knows */
    uint64_t stanzas[STANZA_RESULT_COUNT];
    struct measures measures;
    struct server_timing timing;
    struct histogram *by_cache; /* response times for each enum cache_outcome; NULL if none */

    /* A result file does not keep these. */
    uint64_t skipped_by_if;
    uint64_t eventless_streams;          /* attempts whose stream ended with no event to time */
    uint64_t passed_over;                /* by `chance`: cycles, but not ops */
    uint64_t last_stanza;                /* the highest number of one that got as far as this op */
    struct event_metrics *event_metrics; /* borrowed, and not merged; or NULL */
    struct trend *trend;                 /* NULL outside a search */
};

void op_stats_release(struct op_stats *stats);

struct op_times {
    uint64_t due_ns, sent_ns, ended_ns;
};

/* Call the first for every attempt, and the second unless the attempt was cut off. */
void op_stats_add_traffic(struct op_stats *stats, const struct sample *sample);
void op_stats_add_attempt(struct op_stats *stats, const struct sample *sample);

/* For a driver to call as each event of a stream arrives, `at_ns` after the start of the attempt.
 * So the events of a stream that is still open, or is cut off, count too. */
void op_stats_add_event(struct op_stats *stats, struct sample *sample, uint64_t at_ns);

void op_stats_add_op(struct op_stats *stats, enum op_result result, struct op_times times,
                     unsigned attempts);
void op_stats_add_unsent(struct op_stats *stats, struct backlog backlog, uint64_t now_ns);

/* One that was cut off is counted, but has no time. */
void op_stats_add_stanza(struct op_stats *stats, enum stanza_result result, uint64_t duration_ns);

/* The detail is copied if it is the first. It may be NULL. */
void op_stats_add_cause(struct op_stats *stats, enum error_kind cause, uint64_t count,
                        const char *detail);

/* Makes it at first use. */
struct trend *op_stats_trend(struct op_stats *stats);

/* The response times of the ops with that outcome. Makes `by_cache` at first use. */
struct histogram *op_stats_by_cache(struct op_stats *stats, enum cache_outcome outcome);

/* The same words as in the proxy's metrics. */
static inline const char *cache_outcome_label(enum cache_outcome outcome)
{
    return family_info(METRIC_CACHE_REQUESTS)->variant->value(outcome);
}

void op_stats_merge(struct op_stats *into, const struct op_stats *from);

static inline uint64_t op_stats_sent(const struct op_stats *stats)
{
    return stats->ok + stats->failed + stats->cut_off;
}

static inline uint64_t op_stats_total(const struct op_stats *stats)
{
    return op_stats_sent(stats) + stats->unsent + stats->skipped;
}

/* The unsent ops that were steps of a stanza, which was cut off before they came due. They have no
 * response time. */
static inline uint64_t op_stats_never_due(const struct op_stats *stats)
{
    return op_stats_total(stats) - stats->skipped - stats->response.count;
}

static inline uint64_t op_stats_events(const struct op_stats *stats)
{
    return stats->first_event.count + stats->event_gap.count;
}

/* Events a second in one stream, once it has begun. 0 if no time has passed between events. */
static inline double op_stats_stream_rate(const struct op_stats *stats)
{
    const struct histogram *gaps = &stats->event_gap;
    return gaps->sum_ns >= 1 ? (double)gaps->count * SECOND / gaps->sum_ns : 0;
}

static inline uint64_t op_stats_stanzas(const struct op_stats *stats)
{
    return stats->stanzas[STANZA_OK] + stats->stanzas[STANZA_FAILED] +
           stats->stanzas[STANZA_CUT_OFF];
}

/* Like strchr, it leaves `const` to the caller. */
static inline struct histogram *op_stats_histogram(const struct op_stats *stats, enum timing timing)
{
    return (struct histogram *)((char *)stats + timing_info(timing)->offset);
}

/* False if some of the ops were read from a file that lacks the timing, so that its histogram is
 * only a part. The counts of stanzas go with TIMING_STANZA. */
static inline bool op_stats_knows(const struct op_stats *stats, enum timing timing)
{
    return !(stats->unknown_timings & 1U << timing);
}

/* Whether there is something to show. */
static inline bool op_stats_has(const struct op_stats *stats, enum timing timing)
{
    return op_stats_knows(stats, timing) && op_stats_histogram(stats, timing)->count > 0;
}

/* The share of the ops that were neither ok nor skipped, among those not skipped. */
static inline double op_stats_error_rate(const struct op_stats *stats)
{
    uint64_t counted = op_stats_total(stats) - stats->skipped;
    return counted ? (double)(counted - stats->ok) / (double)counted : 0;
}
