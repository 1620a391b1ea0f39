#include "load/worker/recorder.h"

#include "base/clock.h"
#include "load/replay/request.h"
#include "load/report/live_metrics.h"
#include "metrics/metric.h"

#include <assert.h>

void recorder_init(struct recorder *recorder, const struct phase_run *phase_run,
                   struct series *series)
{
    *recorder = (struct recorder){
        .phase_run = phase_run,
        .stats = must(calloc(phase_run->ops.count, sizeof(struct op_stats *))),
        .series = phase_run->phase.recorded ? series : NULL,
    };
    if (phase_run->phase.replay)
        recorder->status_pairs = must(calloc(phase_run->ops.count, sizeof(struct status_pairs)));
    if (phase_run->workload->admin)
        recorder->metrics = live_metrics_create(phase_run->phase.name, phase_run->ops.count);
}

void recorder_release(struct recorder *recorder)
{
    for (size_t i = 0; i < recorder->phase_run->ops.count; i++) {
        if (recorder->stats[i])
            op_stats_release(recorder->stats[i]);
        free(recorder->stats[i]);
        if (recorder->status_pairs)
            free(recorder->status_pairs[i].items);
    }
    free(recorder->status_pairs);
    free(recorder->stats);
    if (recorder->stanzas)
        op_stats_release(recorder->stanzas);
    free(recorder->stanzas);
    journey_list_release(&recorder->journeys);
    live_metrics_destroy(recorder->metrics);
}

/* For the admin port. An op that has no response time gives NEVER. */
static void export(const struct recorder *recorder, unsigned op_index, enum op_result result,
                   uint64_t response_ns)
{
    const struct op_state *state = &recorder->phase_run->ops.items[op_index];
    if (LIKELY(!state->results) || op_is_group(state->op))
        return;
    metric_count(state->results, result);
    if (response_ns != NEVER)
        metric_observe(state->response, response_ns);
}

static struct op_times since_epoch(const struct recorder *recorder, struct op_times times)
{
    return (struct op_times){clock_between(recorder->epoch_ns, times.due_ns),
                             clock_between(recorder->epoch_ns, times.sent_ns),
                             clock_between(recorder->epoch_ns, times.ended_ns)};
}

void recorder_add_op(struct recorder *recorder, unsigned op_index, enum op_result result,
                     struct op_times times, unsigned attempts)
{
    const struct phase_run *phase_run = recorder->phase_run;
    uint64_t response_ns = clock_between(times.due_ns, times.ended_ns);
    recorder->overdue += times.ended_ns > phase_run->end_ns && times.due_ns < phase_run->end_ns;
    times = since_epoch(recorder, times);

    op_stats_add_op(recorder_stats(recorder, op_index), result, times, attempts);
    if (recorder->series && (result == OP_OK || result == OP_FAILED))
        series_record(recorder->series, times.ended_ns, result == OP_OK, response_ns);
    export(recorder, op_index, result, response_ns);
}

void recorder_add_group(struct recorder *recorder, unsigned op_index, enum op_result result,
                        struct op_times times)
{
    op_stats_add_op(recorder_stats(recorder, op_index), result, since_epoch(recorder, times), 1);
}

static const char *op_name(const struct recorder *recorder, unsigned op_index)
{
    return recorder->phase_run->ops.items[op_index].op->name;
}

void recorder_add_attempt(struct recorder *recorder, unsigned op_index, const struct sample *sample)
{
    op_stats_add_attempt(recorder_stats(recorder, op_index), sample);
    if (UNLIKELY(recorder->metrics))
        live_metrics_add_attempt(recorder->metrics, op_index, op_name(recorder, op_index), sample);
}

void recorder_count_in_flight(struct recorder *recorder, unsigned op_index, int change)
{
    if (UNLIKELY(recorder->metrics))
        live_metrics_count_in_flight(recorder->metrics, op_index, op_name(recorder, op_index),
                                     recorder_stats(recorder, op_index), change);
}

void recorder_add_stanza(struct recorder *recorder, const char *journey, enum stanza_result result,
                         uint64_t due_ns, uint64_t ended_ns)
{
    uint64_t duration_ns = clock_between(due_ns, ended_ns);
    if (!recorder->stanzas)
        recorder->stanzas = must(calloc(1, sizeof *recorder->stanzas));
    op_stats_add_stanza(recorder->stanzas, result, duration_ns);
    if (journey)
        op_stats_add_stanza(journey_list_get(&recorder->journeys, journey), result, duration_ns);
    if (recorder->metrics)
        live_metrics_add_stanza(recorder->metrics, journey, result, duration_ns);
}

void recorder_add_skipped(struct recorder *recorder, unsigned op_index, const char *reason)
{
    struct op_stats *stats = recorder_stats(recorder, op_index);
    stats->skipped++;
    examples_add(&stats->skip_reasons, &(struct op_example){.detail = reason, .count = 1});
    export(recorder, op_index, OP_SKIPPED, NEVER);
}

void recorder_add_never_due(struct recorder *recorder, unsigned op_index)
{
    recorder_stats(recorder, op_index)->unsent++;
    export(recorder, op_index, OP_UNSENT, NEVER);
}

void recorder_add_to_trend(struct recorder *recorder, unsigned op_index, uint64_t unit_due_ns,
                           uint64_t response_ns)
{
    const struct phase_run *phase_run = recorder->phase_run;
    trend_record(op_stats_trend(recorder_stats(recorder, op_index)),
                 clock_between(phase_run->start_ns, unit_due_ns), phase_run->phase.duration_ns,
                 response_ns);
}

void recorder_add_unsent(struct recorder *recorder, const struct work_item *item, uint64_t now_ns)
{
    const struct phase_run *phase_run = recorder->phase_run;
    uint64_t stop_ns = phase_run->stop_ns;
    if (item->due_ns > now_ns || item->due_ns >= MIN(stop_ns, phase_run->end_ns))
        return;
    struct op_times times = {item->due_ns, now_ns, now_ns};
    if (item->logged) {
        recorder_add_op(recorder, item->logged->group, OP_UNSENT, times, 0);
        return;
    }
    struct cycle_range cycles = phase_cycles_of(&phase_run->phase, item->unit);
    for (uint64_t cycle = cycles.first; cycle < cycles.end; cycle++)
        recorder_add_op(recorder, phase_run_op_of(phase_run, cycle), OP_UNSENT, times, 0);
}

/* Units come round to the same ops, so each of one period stands for all that are like it. */
void recorder_add_backlog(struct recorder *recorder, uint64_t now_ns)
{
    const struct phase_run *phase_run = recorder->phase_run;
    const struct phase *phase = &phase_run->phase;
    uint64_t first, period = phase->flow ? phase_round(phase) : phase->sequence.count;
    struct backlog backlog = phase_run_backlog(phase_run, &first);
    assert(period > 0);

    for (uint64_t i = 0; i < MIN(period, backlog.count); i++) {
        uint64_t count = divide_up(backlog.count - i, period);
        uint64_t last_unit = first + (i + (count - 1) * period) * phase_run->shard_count;
        uint64_t length = phase->flow ? phase_stanza(phase, last_unit).length : 1;
        struct cycle_range last = phase_cycles_of(phase, last_unit);
        for (uint64_t cycle = last.first; cycle < last.first + length; cycle++) {
            /* The last stanza of a counted flow may be short. */
            struct backlog share = backlog;
            share.count = count - (cycle >= last.end);
            if (share.count > 0)
                op_stats_add_unsent(recorder_stats(recorder, phase_run_op_of(phase_run, cycle)),
                                    share, now_ns);
        }
    }
}
