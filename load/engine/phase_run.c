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
static void list_ops(struct phase_run *phase_run)
{
    const unsigned *sequence = phase_run->phase.sequence.items;
    size_t length = phase_run->phase.sequence.count, count = 0, size = sizeof *sequence;
    unsigned *indexes = must(calloc(length, size));
    qsort(memcpy(indexes, sequence, length * size), length, size, by_index);
    for (size_t i = 0; i < length; i++)
        if (count == 0 || indexes[i] != indexes[count - 1])
            indexes[count++] = indexes[i];

    phase_run->ops.items = must(memory_exclusive(count * sizeof *phase_run->ops.items));
    phase_run->ops.count = count;
    phase_run->sequence = must(calloc(length, size));
    for (size_t i = 0; i < length; i++) {
        const unsigned *found = bsearch(&sequence[i], indexes, count, size, by_index);
        phase_run->sequence[i] = (unsigned)(found - indexes);
        struct op_state *state = &phase_run->ops.items[phase_run->sequence[i]];
        state->op = &phase_run->workload->ops.items[sequence[i]];
        state->occurrences++;
    }
    free(indexes);
}

static void open_metrics(struct phase_run *phase_run)
{
    for (size_t i = 0; i < phase_run->ops.count; i++) {
        struct op_state *state = &phase_run->ops.items[i];
        state->results = METRIC_OPEN(METRIC_LOAD_OPS, phase_run->phase.name, state->op->name);
        state->response = METRIC_OPEN(METRIC_LOAD_RESPONSE, phase_run->phase.name, state->op->name);
    }
}

struct phase_run *phase_run_create(const struct workload *workload, const struct phase *phase)
{
    struct phase_run *phase_run = must(memory_exclusive(sizeof *phase_run));
    *phase_run = (struct phase_run){
        .workload = workload,
        .phase = *phase,
        .concurrency = phase->concurrency,
        .stop_ns = NEVER,
    };
    phase_run->unit_limit = phase->cycles == UNLIMITED
                                ? UNLIMITED
                                : divide_up(phase->cycles, phase_run_unit_size(phase_run));
    list_ops(phase_run);
    if (workload->admin)
        open_metrics(phase_run);
    return phase_run;
}

/* The metrics stay open, so that a scrape still finds a phase that has ended. */
void phase_run_destroy(struct phase_run *phase_run)
{
    free(phase_run->ops.items);
    free(phase_run->sequence);
    free(phase_run);
}

void phase_run_start(struct phase_run *phase_run, uint64_t start_ns)
{
    const struct phase *phase = &phase_run->phase;
    double size = (double)phase_run_unit_size(phase_run);
    phase_run->start_ns = start_ns;
    phase_run->end_ns = clock_after(start_ns, phase->duration_ns);
    if (phase_is_paced(phase))
        phase_run->schedule = schedule_make(phase->arrivals, phase_run->workload->seed, start_ns,
                                            phase->rate / size, phase->final_rate / size,
                                            phase->duration_ns == NEVER ? time_for_cycles(phase)
                                                                        : phase->duration_ns);
}

void phase_run_stop(struct phase_run *phase_run, uint64_t now_ns)
{
    atomic_compare_exchange_strong(&phase_run->stop_ns, &(uint64_t){NEVER}, now_ns);
}

bool phase_run_is_exhausted(const struct phase_run *phase_run, uint64_t now_ns)
{
    return phase_run_is_stopped(phase_run) || now_ns >= phase_run->end_ns ||
           phase_run_unit_of(phase_run, phase_run->next_slot) >= phase_run->unit_limit;
}

double phase_run_rate(const struct phase_run *phase_run, uint64_t now_ns)
{
    if (!phase_is_paced(&phase_run->phase))
        return 0;
    return schedule_rate_at(&phase_run->schedule, now_ns) * (double)phase_run_unit_size(phase_run);
}

void phase_run_set_rate(struct phase_run *phase_run, double rate, uint64_t now_ns)
{
    schedule_change_rate(&phase_run->schedule, rate / (double)phase_run_unit_size(phase_run),
                         now_ns);
}

uint64_t phase_run_planned_time(const struct phase_run *phase_run, uint64_t now_ns)
{
    uint64_t stop_ns = phase_run->stop_ns, end_ns = phase_run->end_ns;
    if (phase_is_paced(&phase_run->phase) && phase_run->unit_limit != UNLIMITED) {
        struct schedule even = phase_run->schedule;
        even.arrivals = ARRIVALS_CONSTANT;
        uint64_t last_ns = schedule_due(&even, phase_run->unit_limit);
        end_ns = MIN(end_ns, last_ns);
    }
    end_ns = MIN(end_ns, stop_ns);
    if (end_ns == NEVER && now_ns == NEVER)
        return 0;
    return clock_between(phase_run->start_ns, MIN(end_ns, now_ns));
}

struct backlog phase_run_backlog(const struct phase_run *phase_run, uint64_t *first_unit)
{
    struct schedule schedule = phase_run->schedule;
    uint64_t stop_ns = phase_run->stop_ns;
    *first_unit = phase_run_unit_of(phase_run, phase_run->next_slot);
    if (!phase_is_paced(&phase_run->phase))
        return (struct backlog){0};
    return schedule_backlog(&schedule, *first_unit, phase_run->workload->shard_count,
                            phase_run->unit_limit, MIN(phase_run->end_ns, stop_ns));
}
