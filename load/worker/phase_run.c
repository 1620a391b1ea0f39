#include "load/worker/phase_run.h"

#include "base/clock.h"
#include "base/memory.h"
#include "load/model/replay.h"
#include "metrics/metric.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

/* How long a counted phase takes at its rates. */
static uint64_t time_for_cycles(const struct phase *phase)
{
    double time_ns = round(2 * (double)phase->cycles / (phase->rate + phase->final_rate) * SECOND);
    return time_ns < 0x1p63 ? (uint64_t)time_ns : NEVER;
}

static void mark_ops(const unsigned *ops, size_t count, unsigned *marks)
{
    for (size_t i = 0; i < count; i++)
        marks[ops[i]] = true;
}

static void mark_groups(const struct step *step, unsigned *marks)
{
    if (step && step->kind == STEP_PARALLEL)
        marks[step->op] = true;
    for (unsigned i = 0; step && step->children && i < step->child_count; i++)
        mark_groups(&step->children[i], marks);
}

static unsigned *index_sequence(const struct phase_run *phase_run, const unsigned *ops,
                                size_t count)
{
    unsigned *indexes = must(calloc(count + 1, sizeof *indexes));
    for (size_t i = 0; i < count; i++)
        indexes[i] = phase_run->op_indexes[ops[i]];
    return indexes;
}

static void list_ops(struct phase_run *phase_run)
{
    const struct phase *phase = &phase_run->phase;
    const struct workload *workload = phase_run->workload;
    unsigned *marks = phase_run->op_indexes = must(calloc(workload->ops.count, sizeof *marks));
    mark_ops(phase->sequence.items, phase->sequence.count, marks);
    mark_ops(phase->once.sequence.items, phase->once.sequence.count, marks);
    mark_groups(phase->once.flow, marks);
    for (size_t i = 0; workload->widest_parallel && i < phase_round(phase); i++)
        mark_groups(phase_stanza(phase, i).flow, marks);

    size_t count = 0;
    for (size_t i = 0; i < workload->ops.count; i++)
        count += marks[i];
    phase_run->ops.items = must(memory_exclusive(count * sizeof *phase_run->ops.items));
    for (size_t i = 0; i < workload->ops.count; i++) {
        if (!marks[i])
            continue;
        phase_run->op_indexes[i] = (unsigned)phase_run->ops.count;
        phase_run->ops.items[phase_run->ops.count++].op = &workload->ops.items[i];
    }
    phase_run->sequence = index_sequence(phase_run, phase->sequence.items, phase->sequence.count);
    phase_run->once =
        index_sequence(phase_run, phase->once.sequence.items, phase->once.sequence.count);
    for (size_t i = 0; i < phase->sequence.count; i++)
        phase_run->ops.items[phase_run->sequence[i]].occurrences++;
}

/* Whoever finds `results` may use `response` too. */
void phase_run_open_metrics(struct phase_run *phase_run, size_t op_index)
{
    struct op_state *state = &phase_run->ops.items[op_index];
    if (state->results)
        return;
    state->response = METRIC_OPEN(METRIC_LOAD_RESPONSE, phase_run->phase.name, state->op->name);
    state->results = METRIC_OPEN(METRIC_LOAD_OPS, phase_run->phase.name, state->op->name);
}

struct phase_run *phase_run_create(const struct workload *workload, const struct phase *phase)
{
    struct phase_run *phase_run = must(memory_exclusive(sizeof *phase_run));
    *phase_run = (struct phase_run){
        .workload = workload,
        .phase = *phase,
        .unit_limit = phase_unit_count(phase),
        .shard = phase->role == PHASE_OF_LOAD ? workload->shard : 0,
        .shard_count = phase->role == PHASE_OF_LOAD ? workload->shard_count : 1,
        .concurrency = phase->concurrency,
        .follows_stages = phase->user_stages.count > 0,
        .stop_ns = NEVER,
    };
    if (phase->rate_stages.count > 0)
        phase_run->segments = must(calloc(phase->rate_stages.count, sizeof *phase_run->segments));
    list_ops(phase_run);
    for (size_t i = 0; workload->admin && !phase->replay && i < phase_run->ops.count; i++)
        phase_run_open_metrics(phase_run, i);
    return phase_run;
}

/* The metrics stay open, so that a scrape still finds a phase that has ended. */
void phase_run_destroy(struct phase_run *phase_run)
{
    free(phase_run->ops.items);
    free(phase_run->sequence);
    free(phase_run->once);
    free(phase_run->op_indexes);
    free(phase_run->segments);
    free(phase_run);
}

void phase_run_start(struct phase_run *phase_run, uint64_t start_ns)
{
    const struct phase *phase = &phase_run->phase;
    double size = phase_run_unit_size(phase_run);
    phase_run->start_ns = start_ns;
    phase_run->end_ns = clock_after(start_ns, phase->duration_ns);
    if (phase_run->segments)
        phase_run->schedule =
            schedule_make_staged(phase->arrivals, phase_run->workload->seed, start_ns,
                                 &phase->rate_stages, size, phase_run->segments);
    else if (phase_is_paced(phase) && !phase->replay)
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
    const struct replay *replay = phase_run->phase.replay;
    if (phase_run_is_stopped(phase_run) || now_ns >= phase_run->end_ns)
        return true;
    return replay ? replay_feed_is_spent(replay->feed)
                  : phase_run_unit_of(phase_run, phase_run->next_slot) >= phase_run->unit_limit;
}

double phase_run_unit_size(const struct phase_run *phase_run)
{
    const struct phase *phase = &phase_run->phase;
    return phase->flow ? (double)phase->sequence.count / (double)phase_round(phase) : 1;
}

void phase_run_note_failure(struct phase_run *phase_run, const char *format, ...)
{
    if (atomic_exchange(&phase_run->has_failure, true))
        return;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(phase_run->failure.text, sizeof phase_run->failure.text, format, arguments);
    va_end(arguments);
}

/* A user starts as soon as the level is above the number of those before it. */
unsigned phase_run_staged_users(const struct phase_run *phase_run, uint64_t now_ns)
{
    unsigned users = (unsigned)ceil(
        stages_level_at(&phase_run->phase.user_stages, clock_between(phase_run->start_ns, now_ns)));
    return share_in_turn(users, phase_run->shard, phase_run->shard_count);
}

unsigned phase_run_concurrency(const struct phase_run *phase_run, uint64_t now_ns)
{
    return phase_run->follows_stages ? phase_run_staged_users(phase_run, now_ns)
                                     : phase_run->concurrency;
}

void phase_run_set_concurrency(struct phase_run *phase_run, unsigned concurrency)
{
    phase_run->concurrency = concurrency;
    phase_run->follows_stages = false;
}

double phase_run_rate(const struct phase_run *phase_run, uint64_t now_ns)
{
    if (!phase_is_paced(&phase_run->phase))
        return 0;
    return schedule_rate_at(&phase_run->schedule, now_ns) * phase_run_unit_size(phase_run);
}

void phase_run_set_rate(struct phase_run *phase_run, double rate, uint64_t now_ns)
{
    schedule_change_rate(&phase_run->schedule, rate / phase_run_unit_size(phase_run), now_ns);
}

uint64_t phase_run_planned_time(const struct phase_run *phase_run, uint64_t now_ns)
{
    uint64_t stop_ns = phase_run->stop_ns, end_ns = phase_run->end_ns;
    if (phase_run->phase.replay) {
        uint64_t length_ns = replay_feed_length(phase_run->phase.replay->feed);
        end_ns = MIN(end_ns, clock_after(phase_run->start_ns, length_ns));
    } else if (phase_is_paced(&phase_run->phase) && phase_run->unit_limit != UNLIMITED) {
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
