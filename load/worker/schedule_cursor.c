#include "load/worker/schedule_cursor.h"

#include <limits.h>

/* A closed loop claims units in blocks, to keep off the shared counter. They shrink towards the end
 * of a counted phase, so that all connections finish together. They start small, because what is
 * left of them at the end of a timed phase is rows of data that were passed over. */
enum { BLOCK_LIMIT = 256, BLOCKS_PER_USER = 8, CLAIMED_PER_UNIT_AHEAD = 64 };

/* The workers take whole connections in turn, and the last connection may have fewer users. So no
 * worker loses a user, and makes way for another's new one, while their number grows. */
void schedule_cursor_update_share(struct schedule_cursor *cursor, uint64_t now_ns)
{
    const struct workload *workload = cursor->phase_run->workload;
    unsigned users = cursor->follows_stages ? phase_run_staged_users(cursor->phase_run, now_ns)
                                            : cursor->concurrency;
    unsigned full = users / workload->depth;
    unsigned share = share_in_turn(full, cursor->worker_index, workload->workers) * workload->depth;
    if (full % workload->workers == cursor->worker_index)
        share += users % workload->depth;
    cursor->share = MIN(share - MIN(share, cursor->failed_users), cursor->most_users);
}

void schedule_cursor_refresh(struct schedule_cursor *cursor, uint64_t now_ns)
{
    const struct phase_run *phase_run = cursor->phase_run;
    cursor->concurrency = phase_run->concurrency;
    cursor->follows_stages = phase_run->follows_stages;
    schedule_cursor_update_share(cursor, now_ns);
    cursor->schedule.earlier = phase_run->schedule.earlier;
    cursor->schedule.later = phase_run->schedule.later;
}

/* Lasting users may leave at any time, and would strand what their worker has claimed. */
static bool claims_ahead(const struct phase *phase)
{
    return !phase_is_paced(phase) && !phase->keeps_users;
}

/* A closed loop keeps a unit for each connection, so that a short run still opens them all. */
void schedule_cursor_init(struct schedule_cursor *cursor, struct phase_run *phase_run,
                          unsigned worker_index, unsigned failed_users)
{
    *cursor = (struct schedule_cursor){phase_run, worker_index, .failed_users = failed_users,
                                       .most_users = UINT_MAX, .schedule = phase_run->schedule};
    schedule_cursor_refresh(cursor, phase_run->start_ns);
    if (claims_ahead(&phase_run->phase)) {
        uint64_t connections = divide_up(cursor->share, phase_run->workload->depth);
        cursor->next_slot = atomic_fetch_add(&phase_run->next_slot, connections);
        cursor->slot_limit = cursor->next_slot + connections;
    }
}

bool schedule_cursor_has_reserve(const struct schedule_cursor *cursor)
{
    return cursor->next_slot < cursor->slot_limit && cursor->phase_run->unit_limit != UNLIMITED;
}

static void claim_block(struct schedule_cursor *cursor)
{
    struct phase_run *phase_run = cursor->phase_run;
    uint64_t claimed = phase_run_unit_of(
        phase_run, atomic_load_explicit(&phase_run->next_slot, memory_order_relaxed));
    uint64_t left = (phase_run->unit_limit - MIN(claimed, phase_run->unit_limit)) /
                    phase_run->workload->shard_count;
    uint64_t ahead = MIN(left / BLOCKS_PER_USER,
                         claimed / phase_run->workload->shard_count / CLAIMED_PER_UNIT_AHEAD);
    uint64_t size = MIN(ahead / phase_run->phase.concurrency + 1, BLOCK_LIMIT);
    cursor->next_slot = atomic_fetch_add(&phase_run->next_slot, size);
    cursor->slot_limit = cursor->next_slot + size;
}

bool schedule_cursor_claim(struct schedule_cursor *cursor, uint64_t now_ns, struct work_item *item)
{
    struct phase_run *phase_run = cursor->phase_run;
    bool paced = phase_is_paced(&phase_run->phase);
    /* What a warm-up left unsent must not hold up the ops that are measured. */
    if (phase_run_is_stopped(phase_run) ||
        (now_ns >= phase_run->end_ns && (!paced || !phase_run->phase.recorded)))
        return false;
    bool has_blocks = claims_ahead(&phase_run->phase);
    if (has_blocks && cursor->next_slot == cursor->slot_limit)
        claim_block(cursor);
    item->unit = phase_run_unit_of(
        phase_run, has_blocks ? cursor->next_slot++ : atomic_fetch_add(&phase_run->next_slot, 1));
    if (item->unit >= phase_run->unit_limit)
        return false;
    item->due_ns = paced ? schedule_due(&cursor->schedule, item->unit) : now_ns;
    return true;
}
