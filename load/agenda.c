#include "load/agenda.h"

#include "base/clock.h"
#include "base/memory.h"

/* A closed loop claims cycles in blocks, to keep off the shared counter. They shrink towards the
 * end of a counted phase, so that all connections finish together. */
enum { BLOCK_LIMIT = 256, BLOCKS_A_CALLER = 8 };

void agenda_init(struct agenda *agenda, const struct workload *workload, uint64_t start_ns)
{
    *agenda = (struct agenda){.workload = workload, .stop_ns = NEVER};
    agenda->stages = must(memory_exclusive(workload->phases.count * sizeof *agenda->stages));
    for (size_t i = 0; i < workload->phases.count; i++) {
        struct stage *stage = &agenda->stages[i];
        stage->start_ns = start_ns;
        stage->end_ns = start_ns = clock_after(start_ns, workload->phases.items[i].duration_ns);
        /* A closed loop keeps a cycle for each connection, so a short run still opens them all. */
        stage->next_cycle = workload_is_paced(workload) ? 0 : workload->connections;
    }
}

void agenda_release(struct agenda *agenda)
{
    free(agenda->stages);
}

uint64_t agenda_end(const struct agenda *agenda)
{
    return agenda->stages[agenda->workload->phases.count - 1].end_ns;
}

void agenda_stop(struct agenda *agenda, uint64_t now_ns)
{
    atomic_compare_exchange_strong(&agenda->stop_ns, &(uint64_t){NEVER}, now_ns);
}

static struct schedule schedule_of(const struct agenda *agenda, size_t phase_index)
{
    const struct workload *workload = agenda->workload;
    return schedule_make(workload->arrivals, workload->phases.items[phase_index].rate,
                         workload->seed, agenda->stages[phase_index].start_ns);
}

struct backlog agenda_backlog(const struct agenda *agenda, size_t phase_index)
{
    if (!workload_is_paced(agenda->workload))
        return (struct backlog){0};
    const struct stage *stage = &agenda->stages[phase_index];
    struct schedule schedule = schedule_of(agenda, phase_index);
    uint64_t stop_ns = agenda->stop_ns;
    return schedule_backlog(&schedule, stage->next_cycle,
                            agenda->workload->phases.items[phase_index].cycles,
                            MIN(stage->end_ns, stop_ns));
}

static void turn_to(struct bookmark *bookmark, size_t phase_index)
{
    bookmark->phase_index = phase_index;
    bookmark->next_cycle = bookmark->first_connection;
    bookmark->cycle_limit = bookmark->first_connection + bookmark->connections;
    if (workload_is_paced(bookmark->agenda->workload))
        bookmark->schedule = schedule_of(bookmark->agenda, phase_index);
}

void bookmark_init(struct bookmark *bookmark, struct agenda *agenda, unsigned worker_index)
{
    uint64_t connections = agenda->workload->connections, workers = agenda->workload->workers;
    unsigned first = (unsigned)(connections * worker_index / workers);
    unsigned limit = (unsigned)(connections * (worker_index + 1) / workers);
    *bookmark = (struct bookmark){agenda, .first_connection = first, .connections = limit - first};
    turn_to(bookmark, 0);
}

static void claim_block(struct bookmark *bookmark, const struct phase *phase, struct stage *stage)
{
    uint64_t claimed = atomic_load_explicit(&stage->next_cycle, memory_order_relaxed);
    uint64_t left = phase->cycles - MIN(claimed, phase->cycles);
    uint64_t share = left / BLOCKS_A_CALLER / workload_concurrency(bookmark->agenda->workload);
    uint64_t size = MIN(share + 1, BLOCK_LIMIT);
    bookmark->next_cycle = atomic_fetch_add(&stage->next_cycle, size);
    bookmark->cycle_limit = bookmark->next_cycle + size;
}

static bool claim_in_phase(struct bookmark *bookmark, uint64_t now_ns, struct ticket *ticket)
{
    const struct phase *phase = &bookmark->agenda->workload->phases.items[bookmark->phase_index];
    struct stage *stage = &bookmark->agenda->stages[bookmark->phase_index];
    ticket->phase_index = bookmark->phase_index;
    if (phase->rate > 0) {
        /* What a warm-up left unsent must not hold up the ops that are measured. */
        if (!phase->recorded && now_ns >= stage->end_ns)
            return false;
        ticket->cycle = atomic_fetch_add(&stage->next_cycle, 1);
        ticket->due_ns = schedule_due(&bookmark->schedule, ticket->cycle);
    } else {
        if (bookmark->next_cycle == bookmark->cycle_limit)
            claim_block(bookmark, phase, stage);
        ticket->cycle = bookmark->next_cycle++;
        ticket->due_ns = now_ns;
    }
    return ticket->cycle < phase->cycles && ticket->due_ns < stage->end_ns;
}

bool bookmark_claim(struct bookmark *bookmark, uint64_t now_ns, struct ticket *ticket)
{
    const struct agenda *agenda = bookmark->agenda;
    if (atomic_load_explicit(&agenda->stop_ns, memory_order_relaxed) != NEVER)
        return false;
    while (!claim_in_phase(bookmark, now_ns, ticket)) {
        if (bookmark->phase_index + 1 == agenda->workload->phases.count)
            return false;
        turn_to(bookmark, bookmark->phase_index + 1);
    }
    return true;
}
