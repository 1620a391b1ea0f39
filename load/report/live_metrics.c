#include "load/report/live_metrics.h"

#include "base/memory.h"
#include "load/util/array.h"
#include "metrics/metric.h"

struct error_metric {
    enum error_kind cause;
    unsigned status; /* 0 if there is a cause */
    struct metric *metric;
};

struct op_metrics {
    struct metric *responses, *in_flight;
    struct event_metrics events;
    ARRAY_OF(struct error_metric) errors;
};

struct journey_metrics {
    const char *name;
    struct metric *results[STANZA_RESULT_COUNT], *duration;
};

struct live_metrics {
    const char *phase;
    ARRAY_OF(struct op_metrics) ops;
    ARRAY_OF(struct journey_metrics) journeys;
};

struct live_metrics *live_metrics_create(const char *phase, size_t op_count)
{
    struct live_metrics *metrics = must(calloc(1, sizeof *metrics));
    metrics->phase = phase;
    metrics->ops.items = must(calloc(op_count + 1, sizeof *metrics->ops.items));
    metrics->ops.count = op_count;
    return metrics;
}

void live_metrics_destroy(struct live_metrics *metrics)
{
    if (!metrics)
        return;
    for (size_t i = 0; i < metrics->ops.count; i++)
        free(metrics->ops.items[i].errors.items);
    free(metrics->ops.items);
    free(metrics->journeys.items);
    free(metrics);
}

static struct metric *error_metric(struct op_metrics *handles, const char *phase, const char *op,
                                   const struct sample *sample)
{
    struct error_metric error = {sample->cause, .status = sample->cause ? 0 : sample->status};
    for (size_t i = 0; i < handles->errors.count; i++) {
        const struct error_metric *known = &handles->errors.items[i];
        if (known->cause == error.cause && known->status == error.status)
            return known->metric;
    }
    error.metric = METRIC_OPEN(METRIC_LOAD_ERRORS, phase, op,
                               error.cause ? error_kind_info(error.cause)->class_name
                                           : status_class(error.status).text);
    *PUSH(handles->errors) = error;
    return error.metric;
}

void live_metrics_add_attempt(struct live_metrics *metrics, unsigned op_index, const char *op,
                              const struct sample *sample)
{
    struct op_metrics *handles = &metrics->ops.items[op_index];
    if (sample->is_complete && sample->status && sample->status < STATUS_CLOSE) {
        if (!handles->responses)
            handles->responses = METRIC_OPEN(METRIC_LOAD_RESPONSES, metrics->phase, op);
        /* gRPC's statuses travel under HTTP's 200. */
        metric_count(handles->responses, status_is_grpc(sample->status) ? 200 : sample->status);
    }
    if (!sample_is_ok(sample) && !sample->is_ignored)
        metric_add(error_metric(handles, metrics->phase, op, sample), 1);
}

void live_metrics_count_in_flight(struct live_metrics *metrics, unsigned op_index, const char *op,
                                  struct op_stats *stats, int change)
{
    struct op_metrics *handles = &metrics->ops.items[op_index];
    if (!handles->in_flight) {
        handles->in_flight = METRIC_OPEN(METRIC_LOAD_OPS_IN_FLIGHT, metrics->phase, op);
        handles->events = (struct event_metrics){metrics->phase, .op = op};
        stats->event_metrics = &handles->events;
    }
    metric_add(handles->in_flight, change);
}

static struct journey_metrics *journey_named(struct live_metrics *metrics, const char *name)
{
    static const char *const results[STANZA_RESULT_COUNT] = {"ok", "failed", "cut_off"};
    for (size_t i = 0; i < metrics->journeys.count; i++)
        if (strcmp(metrics->journeys.items[i].name, name) == 0)
            return &metrics->journeys.items[i];
    struct journey_metrics *journey = PUSH(metrics->journeys);
    journey->name = name;
    journey->duration = METRIC_OPEN(METRIC_LOAD_STANZA, metrics->phase, name);
    for (enum stanza_result result = 0; result < STANZA_RESULT_COUNT; result++)
        journey->results[result] =
            METRIC_OPEN(METRIC_LOAD_STANZAS, metrics->phase, name, results[result]);
    return journey;
}

void live_metrics_add_stanza(struct live_metrics *metrics, const char *journey,
                             enum stanza_result result, uint64_t duration_ns)
{
    struct journey_metrics *handles = journey_named(metrics, journey ?: "");
    metric_add(handles->results[result], 1);
    if (result != STANZA_CUT_OFF)
        metric_observe(handles->duration, duration_ns);
}
