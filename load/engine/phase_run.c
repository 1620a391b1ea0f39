#include "load/engine/phase_run.h"

#include "base/clock.h"
#include "base/memory.h"
#include "metrics/metric.h"

#include <math.h>

/* How long a counted phase takes at its rates. */
static uint64_t time_for_cycles(const struct phase *phase)
{
    double time_ns = round(2 * (double)phase->cycles / (phase->rate + phase->final_rate) * SECOND);
    return time_ns < 0x1p63 ? (uint64_t)time_ns : NEVER;
}

static int by_index(const void *a, const void *b)
{
    unsigned a_index = *(const unsigned *)a, b_index = *(const unsigned *)b;
    return (a_index > b_index) - (a_index < b_index);
}

/* Its cost does not depend on the ops that only other phases have. */
static void list_ops(struct stage *stage)
{
    const unsigned *sequence = stage->phase.sequence.items;
    size_t length = stage->phase.sequence.count, count = 0, size = sizeof *sequence;
    unsigned *indexes = must(calloc(length, size));
    qsort(memcpy(indexes, sequence, length * size), length, size, by_index);
    for (size_t i = 0; i < length; i++)
        if (count == 0 || indexes[i] != indexes[count - 1])
            indexes[count++] = indexes[i];

    stage->ops.items = must(memory_exclusive(count * sizeof *stage->ops.items));
    stage->ops.count = count;
    stage->sequence = must(calloc(length, size));
    for (size_t i = 0; i < length; i++) {
        const unsigned *found = bsearch(&sequence[i], indexes, count, size, by_index);
        stage->sequence[i] = (unsigned)(found - indexes);
        struct op_state *state = &stage->ops.items[stage->sequence[i]];
        state->op = &stage->workload->ops.items[sequence[i]];
        state->turns++;
    }
    free(indexes);
}

static void open_metrics(struct stage *stage)
{
    for (size_t i = 0; i < stage->ops.count; i++) {
        struct op_state *state = &stage->ops.items[i];
        state->results = METRIC_OPEN(METRIC_LOAD_OPS, stage->phase.name, state->op->name);
        state->response = METRIC_OPEN(METRIC_LOAD_RESPONSE, stage->phase.name, state->op->name);
    }
}

struct stage *stage_create(const struct workload *workload, const struct phase *phase)
{
    struct stage *stage = must(memory_exclusive(sizeof *stage));
    *stage = (struct stage){
        .workload = workload,
        .phase = *phase,
        .concurrency = phase->concurrency,
        .stop_ns = NEVER,
    };
    stage->unit_limit =
        phase->cycles == UNLIMITED ? UNLIMITED : divide_up(phase->cycles, stage_unit_size(stage));
    list_ops(stage);
    if (workload->admin)
        open_metrics(stage);
    return stage;
}

/* The metrics stay open, so that a scrape still finds a phase that has ended. */
void stage_destroy(struct stage *stage)
{
    free(stage->ops.items);
    free(stage->sequence);
    free(stage);
}

void stage_start(struct stage *stage, uint64_t start_ns)
{
    const struct phase *phase = &stage->phase;
    double size = (double)stage_unit_size(stage);
    stage->start_ns = start_ns;
    stage->end_ns = clock_after(start_ns, phase->duration_ns);
    if (phase_is_paced(phase))
        stage->schedule = schedule_make(phase->arrivals, stage->workload->seed, start_ns,
                                        phase->rate / size, phase->final_rate / size,
                                        phase->duration_ns == NEVER ? time_for_cycles(phase)
                                                                    : phase->duration_ns);
}

void stage_stop(struct stage *stage, uint64_t now_ns)
{
    atomic_compare_exchange_strong(&stage->stop_ns, &(uint64_t){NEVER}, now_ns);
}

bool stage_is_exhausted(const struct stage *stage, uint64_t now_ns)
{
    return stage_is_stopped(stage) || now_ns >= stage->end_ns ||
           stage_unit_of(stage, stage->next_slot) >= stage->unit_limit;
}

double stage_rate(const struct stage *stage, uint64_t now_ns)
{
    if (!phase_is_paced(&stage->phase))
        return 0;
    return schedule_rate_at(&stage->schedule, now_ns) * (double)stage_unit_size(stage);
}

void stage_set_rate(struct stage *stage, double rate, uint64_t now_ns)
{
    schedule_change_rate(&stage->schedule, rate / (double)stage_unit_size(stage), now_ns);
}

uint64_t stage_planned_time(const struct stage *stage, uint64_t now_ns)
{
    uint64_t stop_ns = stage->stop_ns, end_ns = stage->end_ns;
    if (phase_is_paced(&stage->phase) && stage->unit_limit != UNLIMITED) {
        struct schedule even = stage->schedule;
        even.arrivals = ARRIVALS_CONSTANT;
        uint64_t last_ns = schedule_due(&even, stage->unit_limit);
        end_ns = MIN(end_ns, last_ns);
    }
    end_ns = MIN(end_ns, stop_ns);
    if (end_ns == NEVER && now_ns == NEVER)
        return 0;
    return clock_between(stage->start_ns, MIN(end_ns, now_ns));
}

struct backlog stage_backlog(const struct stage *stage, uint64_t *first_unit)
{
    struct schedule schedule = stage->schedule;
    uint64_t stop_ns = stage->stop_ns;
    *first_unit = stage_unit_of(stage, stage->next_slot);
    if (!phase_is_paced(&stage->phase))
        return (struct backlog){0};
    return schedule_backlog(&schedule, *first_unit, stage->workload->shard_count, stage->unit_limit,
                            MIN(stage->end_ns, stop_ns));
}
