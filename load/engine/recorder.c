#include "load/engine/recorder.h"

#include "base/clock.h"
#include "metrics/metric.h"

void ledger_init(struct ledger *ledger, const struct stage *stage, struct series *series)
{
    *ledger = (struct ledger){
        .stage = stage,
        .tallies = must(calloc(stage->ops.count, sizeof(struct tally *))),
        .series = stage->phase.recorded ? series : NULL,
    };
}

void ledger_release(struct ledger *ledger)
{
    for (size_t i = 0; i < ledger->stage->ops.count; i++) {
        if (ledger->tallies[i])
            tally_release(ledger->tallies[i]);
        free(ledger->tallies[i]);
    }
    free(ledger->tallies);
}

/* For the admin port. An op that has no response time gives NEVER. */
static void export(const struct ledger *ledger, unsigned op_index, enum op_result result,
                   uint64_t response_ns)
{
    const struct op_state *state = &ledger->stage->ops.items[op_index];
    if (LIKELY(!state->results))
        return;
    metric_count(state->results, result);
    if (response_ns != NEVER)
        metric_observe(state->response, response_ns);
}

void ledger_add_op(struct ledger *ledger, unsigned op_index, enum op_result result,
                   struct op_times times, unsigned attempts)
{
    const struct stage *stage = ledger->stage;
    uint64_t response_ns = clock_between(times.due_ns, times.ended_ns);
    ledger->overdue += times.ended_ns > stage->end_ns && times.due_ns < stage->end_ns;
    times.due_ns = clock_between(ledger->epoch_ns, times.due_ns);
    times.sent_ns = clock_between(ledger->epoch_ns, times.sent_ns);
    times.ended_ns = clock_between(ledger->epoch_ns, times.ended_ns);

    tally_add_op(ledger_tally(ledger, op_index), result, times, attempts);
    if (ledger->series && (result == OP_OK || result == OP_FAILED))
        series_record(ledger->series, times.ended_ns, result == OP_OK, response_ns);
    export(ledger, op_index, result, response_ns);
}

void ledger_add_skipped(struct ledger *ledger, unsigned op_index, const char *reason)
{
    struct tally *tally = ledger_tally(ledger, op_index);
    tally->skipped++;
    samples_add(&tally->skip_reasons, &(struct op_sample){.detail = reason, .count = 1});
    export(ledger, op_index, OP_SKIPPED, NEVER);
}

void ledger_add_never_due(struct ledger *ledger, unsigned op_index)
{
    ledger_tally(ledger, op_index)->unsent++;
    export(ledger, op_index, OP_UNSENT, NEVER);
}

void ledger_add_to_trend(struct ledger *ledger, unsigned op_index, uint64_t unit_due_ns,
                         uint64_t response_ns)
{
    const struct stage *stage = ledger->stage;
    trend_record(tally_trend(ledger_tally(ledger, op_index)),
                 clock_between(stage->start_ns, unit_due_ns), stage->phase.duration_ns,
                 response_ns);
}

void ledger_add_unsent(struct ledger *ledger, const struct ticket *ticket, uint64_t now_ns)
{
    const struct stage *stage = ledger->stage;
    uint64_t size = stage_unit_size(stage), stop_ns = stage->stop_ns;
    if (ticket->due_ns > now_ns || ticket->due_ns >= MIN(stop_ns, stage->end_ns))
        return;
    struct op_times times = {ticket->due_ns, now_ns, now_ns};
    for (uint64_t cycle = ticket->unit * size;
         cycle < MIN((ticket->unit + 1) * size, stage->phase.cycles); cycle++)
        ledger_add_op(ledger, stage_op_of(stage, cycle), OP_UNSENT, times, 0);
}

void ledger_add_backlog(struct ledger *ledger, uint64_t now_ns)
{
    const struct stage *stage = ledger->stage;
    const struct phase *phase = &stage->phase;
    uint64_t first, length = phase->sequence.count, step = stage->workload->shard_count;
    struct backlog backlog = stage_backlog(stage, &first);

    for (uint64_t i = 0; i < length && backlog.count > 0; i++) {
        struct backlog share = backlog;
        uint64_t last_unit = first + (backlog.count - 1) * step;
        /* The last stanza of a counted flow may be short. Cycles come round to the same op. */
        if (phase->is_flow)
            share.count -= last_unit * length + i >= phase->cycles;
        else
            share.count = (backlog.count + length - 1 - i) / length;
        if (share.count > 0)
            tally_add_unsent(
                ledger_tally(ledger, stage_op_of(stage, phase->is_flow ? i : first + i * step)),
                share, now_ns);
    }
}
