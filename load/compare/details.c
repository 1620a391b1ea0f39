#include "load/compare/details.h"

#include "load/util/array.h"

#include <assert.h>

struct chooser {
    const struct run_sets *runs;
    struct arena *arena;
    struct compare_details details;
};

/* `metric` says whose figure it is, and gets a name such as `scope.figure`. */
static void add(struct chooser *chooser, struct metric_ref metric, const char *scope,
                const char *figure)
{
    struct slice name =
        ARENA_JOIN(chooser->arena, slice_of(scope), SLICE("."), slice_of(figure), SLICE("\0"));
    struct metric_change compared = {.metric = metric};
    compared.metric.name = must((char *)name.data);
    if (metric_change_measure(&compared, chooser->runs, 1, &(struct problem){0}) == 0)
        *PUSH(chooser->details) = compared;
}

static void add_times(struct chooser *chooser, struct metric_ref metric, const char *scope)
{
    assert(scope);
    bool is_journey = metric.journey;
    metric.kind = METRIC_REF_PERCENTILE;
    metric.percent = 50;
    add(chooser, metric, scope, is_journey ? "stanza.p50" : "p50");
    metric.percent = 99;
    add(chooser, metric, scope, is_journey ? "stanza.p99" : "p99");
}

/* An op or a journey is listed once for each phase that has it. */
static bool is_repeated(const char *const *names, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (strcmp(names[i], names[index]) == 0)
            return true;
    return false;
}

static void add_journeys(struct chooser *chooser, const struct metric_scopes *names)
{
    struct metric_ref metric = {.kind = METRIC_REF_ERROR_RATE, .timing = TIMING_STANZA};
    add(chooser, metric, "stanzas", "error_rate");
    for (size_t i = 0; i < names->journeys.count; i++) {
        if (is_repeated(names->journeys.items, i))
            continue;
        metric.journey = names->journeys.items[i];
        add_times(chooser, metric, metric.journey);
        add(chooser, metric, metric.journey, "stanzas.error_rate");
    }
}

static void add_events(struct chooser *chooser)
{
    struct metric_ref metric = {.kind = METRIC_REF_RATE, .timing = TIMING_EVENT_GAP};
    add(chooser, metric, "events", "rate");
    metric.kind = METRIC_REF_STREAM_RATE;
    add(chooser, metric, "events", "stream_rate");
}

static void add_ops(struct chooser *chooser, const struct metric_scopes *names)
{
    for (size_t i = 0; i < names->ops.count && names->ops.count > 1; i++) {
        if (is_repeated(names->ops.items, i))
            continue;
        struct metric_ref metric = {.op = names->ops.items[i], .kind = METRIC_REF_ERROR_RATE};
        add_times(chooser, metric, metric.op);
        add(chooser, metric, metric.op, "error_rate");
        metric = (struct metric_ref){.op = metric.op,
                                     .kind = METRIC_REF_PERCENTILE,
                                     .timing = TIMING_FIRST_EVENT,
                                     .percent = 50};
        add(chooser, metric, metric.op, "first_event.p50");
        metric.timing = TIMING_EVENT_GAP;
        add(chooser, metric, metric.op, "event_gap.p50");
    }
}

struct compare_details compare_details_of(const struct run_sets *runs,
                                          const struct metric_scopes *names, struct arena *arena)
{
    struct chooser chooser = {.runs = runs, .arena = arena};
    for (enum timing timing = TIMING_CONNECT; timing < TIMING_COUNT; timing++)
        add_times(&chooser, (struct metric_ref){.timing = timing}, timing_info(timing)->name);
    add_events(&chooser);
    add_journeys(&chooser, names);
    add_ops(&chooser, names);
    for (size_t i = 0; i < names->measures.count; i++) {
        const char *name = names->measures.items[i];
        add(&chooser, (struct metric_ref){.measure = name, .kind = METRIC_REF_MEAN}, name, "mean");
    }

    /* Only now is it known how many share the error. */
    struct compare_details details = chooser.details;
    for (size_t i = 0; i < details.count; i++)
        IGNORE(metric_change_measure(&details.items[i], runs, details.count, &(struct problem){0}));
    return details;
}
