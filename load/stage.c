#include "load/stage.h"

#include "base/clock.h"
#include "base/memory.h"
#include "metrics/metric.h"

#include <math.h>

/* A closed loop claims units in blocks, to keep off the shared counter. They shrink towards the end
 * of a counted phase, so that all connections finish together. */
enum { BLOCK_LIMIT = 256, BLOCKS_A_CALLER = 8 };

static uint64_t divide_up(uint64_t dividend, uint64_t divisor)
{
    return dividend / divisor + (dividend % divisor != 0);
}

/* How long a counted phase takes at its rates. */
static uint64_t time_for_cycles(const struct phase *phase)
{
    double time_ns = round(2 * (double)phase->cycles / (phase->rate + phase->final_rate) * SECOND);
    return time_ns < 0x1p63 ? (uint64_t)time_ns : NEVER;
}

static void open_metrics(struct stage *stage)
{
    for (size_t i = 0; i < stage->phase.sequence.count; i++) {
        unsigned index = stage->phase.sequence.items[i];
        const char *name = stage->workload->ops.items[index].name;
        if (stage->ops[index].results)
            continue;
        stage->ops[index].results = METRIC_OPEN(METRIC_LOAD_OPS, stage->phase.name, name);
        stage->ops[index].response = METRIC_OPEN(METRIC_LOAD_RESPONSE, stage->phase.name, name);
    }
}

struct stage *stage_create(const struct workload *workload, const struct phase *phase,
                           uint64_t start_ns)
{
    struct stage *stage = must(memory_exclusive(sizeof *stage));
    *stage = (struct stage){
        .workload = workload,
        .phase = *phase,
        .start_ns = start_ns,
        .end_ns = clock_after(start_ns, phase->duration_ns),
        .ops = must(memory_exclusive(workload->ops.count * sizeof *stage->ops)),
        .concurrency = phase->concurrency,
        .stop_ns = NEVER,
    };
    double size = (double)stage_unit_size(stage);
    stage->unit_limit =
        phase->cycles == UNLIMITED ? UNLIMITED : divide_up(phase->cycles, stage_unit_size(stage));
    if (phase_is_paced(phase))
        stage->schedule = schedule_make(
            phase->arrivals, workload->seed, start_ns, phase->rate / size, phase->final_rate / size,
            phase->duration_ns == NEVER ? time_for_cycles(phase) : phase->duration_ns);
    if (workload->admin)
        open_metrics(stage);
    return stage;
}

/* The metrics stay open, so that a scrape still finds a phase that has ended. */
void stage_destroy(struct stage *stage)
{
    free(stage->ops);
    free(stage);
}

void stage_stop(struct stage *stage, uint64_t now_ns)
{
    atomic_compare_exchange_strong(&stage->stop_ns, &(uint64_t){NEVER}, now_ns);
}

static uint64_t unit_of(const struct stage *stage, uint64_t slot)
{
    return slot * stage->workload->shard_count + stage->workload->shard;
}

bool stage_is_exhausted(const struct stage *stage, uint64_t now_ns)
{
    return stage_is_stopped(stage) || now_ns >= stage->end_ns ||
           unit_of(stage, stage->next_slot) >= stage->unit_limit;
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
    *first_unit = unit_of(stage, stage->next_slot);
    if (!phase_is_paced(&stage->phase))
        return (struct backlog){0};
    return schedule_backlog(&schedule, *first_unit, stage->workload->shard_count, stage->unit_limit,
                            MIN(stage->end_ns, stop_ns));
}

/* Whole connections are shared out, and worker 0 gets the first. */
static uint64_t callers_before(const struct stage *stage, unsigned worker_index)
{
    const struct workload *workload = stage->workload;
    uint64_t connections = divide_up(stage->concurrency, workload->depth);
    uint64_t callers = divide_up(connections * worker_index, workload->workers) * workload->depth;
    return MIN(callers, stage->concurrency);
}

void bookmark_refresh(struct bookmark *bookmark)
{
    const struct stage *stage = bookmark->stage;
    bookmark->share = (unsigned)(callers_before(stage, bookmark->worker_index + 1) -
                                 callers_before(stage, bookmark->worker_index));
    bookmark->schedule.earlier = stage->schedule.earlier;
    bookmark->schedule.later = stage->schedule.later;
}

/* A closed loop keeps a unit for each connection, so that a short run still opens them all. */
void bookmark_init(struct bookmark *bookmark, struct stage *stage, unsigned worker_index)
{
    *bookmark = (struct bookmark){stage, worker_index, .schedule = stage->schedule};
    bookmark_refresh(bookmark);
    if (!phase_is_paced(&stage->phase)) {
        uint64_t connections = divide_up(bookmark->share, stage->workload->depth);
        bookmark->next_slot = atomic_fetch_add(&stage->next_slot, connections);
        bookmark->slot_limit = bookmark->next_slot + connections;
    }
}

bool bookmark_has_reserve(const struct bookmark *bookmark)
{
    return bookmark->next_slot < bookmark->slot_limit && bookmark->stage->unit_limit != UNLIMITED;
}

static void claim_block(struct bookmark *bookmark)
{
    struct stage *stage = bookmark->stage;
    uint64_t claimed =
        unit_of(stage, atomic_load_explicit(&stage->next_slot, memory_order_relaxed));
    uint64_t left =
        (stage->unit_limit - MIN(claimed, stage->unit_limit)) / stage->workload->shard_count;
    uint64_t size = MIN(left / BLOCKS_A_CALLER / stage->phase.concurrency + 1, BLOCK_LIMIT);
    bookmark->next_slot = atomic_fetch_add(&stage->next_slot, size);
    bookmark->slot_limit = bookmark->next_slot + size;
}

bool bookmark_claim(struct bookmark *bookmark, uint64_t now_ns, struct ticket *ticket)
{
    struct stage *stage = bookmark->stage;
    bool paced = phase_is_paced(&stage->phase);
    /* What a warm-up left unsent must not hold up the ops that are measured. */
    if (stage_is_stopped(stage) || (now_ns >= stage->end_ns && (!paced || !stage->phase.recorded)))
        return false;
    if (!paced && bookmark->next_slot == bookmark->slot_limit)
        claim_block(bookmark);
    ticket->unit =
        unit_of(stage, paced ? atomic_fetch_add(&stage->next_slot, 1) : bookmark->next_slot++);
    if (ticket->unit >= stage->unit_limit)
        return false;
    ticket->due_ns = paced ? schedule_due(&bookmark->schedule, ticket->unit) : now_ns;
    return true;
}
