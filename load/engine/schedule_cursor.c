#include "load/engine/schedule_cursor.h"

/* A closed loop claims units in blocks, to keep off the shared counter. They shrink towards the end
 * of a counted phase, so that all connections finish together. They start small, because what is
 * left of them at the end of a timed phase is rows of data that were passed over. */
enum { BLOCK_LIMIT = 256, BLOCKS_A_CALLER = 8, CLAIMED_A_UNIT_AHEAD = 64 };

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
        stage_unit_of(stage, atomic_load_explicit(&stage->next_slot, memory_order_relaxed));
    uint64_t left =
        (stage->unit_limit - MIN(claimed, stage->unit_limit)) / stage->workload->shard_count;
    uint64_t ahead =
        MIN(left / BLOCKS_A_CALLER, claimed / stage->workload->shard_count / CLAIMED_A_UNIT_AHEAD);
    uint64_t size = MIN(ahead / stage->phase.concurrency + 1, BLOCK_LIMIT);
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
    ticket->unit = stage_unit_of(stage, paced ? atomic_fetch_add(&stage->next_slot, 1)
                                              : bookmark->next_slot++);
    if (ticket->unit >= stage->unit_limit)
        return false;
    ticket->due_ns = paced ? schedule_due(&bookmark->schedule, ticket->unit) : now_ns;
    return true;
}
