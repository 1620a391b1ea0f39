/* Work stealing. A thief is an idle worker that takes ready strands from a busy one. Ready strands
 * stay in their worker's private list until the backlog is worth stealing, so an even load touches
 * no shared memory. */
#include "base/thread.h"
#include "sched/internal.h"
#include "sched/ring.h"

/* Waking a thief takes about 5 microseconds, and the strands that it takes find its cache cold. */
#define WORTHWHILE_BACKLOG_NS (150 * MICROSECOND)

/* A pass looks only at the front of the ready list, so its cost does not grow with the backlog. */
enum { LOOKS_A_PASS = RUNQUEUE_SIZE };

static struct worker *neighbour(const struct worker *worker, unsigned distance)
{
    const struct runtime *runtime = worker->runtime;
    return &runtime->workers[(worker->index + distance) % runtime->worker_count];
}

static bool can_move(const struct strand *strand)
{
    return strand->pins == 0 && !atomic_load_explicit(&strand->mailed, memory_order_relaxed);
}

static void publish_movable(struct worker *worker)
{
    struct strand_queue kept = {0};
    for (unsigned count = MIN(worker->ready.count, LOOKS_A_PASS);
         count > 0 && runqueue_size(&worker->offered) < RUNQUEUE_SIZE; count--) {
        struct strand *strand = strand_dequeue(&worker->ready);
        if (can_move(strand)) {
            atomic_store_explicit(&strand->offered, true, memory_order_relaxed);
            runqueue_push(&worker->offered, strand);
        } else {
            strand_enqueue(&kept, strand);
        }
    }
    strand_queue_prepend(&worker->ready, &kept);
}

struct worker *steal_find_sleeper(const struct worker *worker)
{
    if (worker->runtime->stealing != STEALING_ON)
        return NULL;
    for (unsigned distance = 1; distance < worker->runtime->worker_count; distance++)
        if (atomic_load_explicit(&neighbour(worker, distance)->sleeping, memory_order_relaxed))
            return neighbour(worker, distance);
    return NULL;
}

/* One thief is woken at a time, and wakes the next if there is more than it can do. A missed
 * wake-up loses no work, because the owner runs whatever nobody takes. */
static void wake_thief(struct worker *thief)
{
    if (!atomic_exchange(&thief->runtime->searching, true)) {
        atomic_store(&thief->asked_to_steal, true);
        mail_wake(thief);
    }
}

/* A multishot receive pins its strand. Cancelling it makes the next reads dearer, so this is done
 * only when an idle worker can steal the strand. */
static void cancel_ready_multishots(struct worker *worker)
{
    bool any = false;
    struct strand *strand = worker->ready.first;
    for (unsigned count = 0; strand && count < LOOKS_A_PASS; count++, strand = strand->next_ready)
        any |= multishot_cancel_all(strand);
    if (any) {
        ring_enter(worker->ring, RING_POLL, NEVER);
        ring_reap(worker->ring, worker);
    }
}

static bool has_backlog(const struct worker *worker)
{
    return runqueue_size(&worker->offered) > 0 ||
           (worker->ready.count > 1 && worker->ready.cost_ns > WORTHWHILE_BACKLOG_NS);
}

void steal_offer(struct worker *worker)
{
    enum stealing stealing = worker->runtime->stealing;
    if (stealing == STEALING_FORCED) {
        cancel_ready_multishots(worker);
        publish_movable(worker);
        if (runqueue_size(&worker->offered) > 0)
            mail_signal_worker(neighbour(worker, 1));
    } else if (stealing == STEALING_ON && has_backlog(worker)) {
        struct worker *thief = steal_find_sleeper(worker);
        if (thief)
            cancel_ready_multishots(worker);
        publish_movable(worker);
        unsigned offered = runqueue_size(&worker->offered);
        if (thief && offered > 0 && offered + worker->ready.count > 1)
            wake_thief(thief);
    }
}

struct strand *steal_back(struct worker *worker)
{
    struct strand *strand;
    if (worker->runtime->stealing != STEALING_ON || !runqueue_take(&worker->offered, &strand, 1))
        return NULL;
    atomic_store_explicit(&strand->offered, false, memory_order_release);
    return strand;
}

static unsigned steal_from(struct worker *worker, struct worker *victim)
{
    struct strand *stolen[RUNQUEUE_SIZE / 2];
    unsigned count = runqueue_take(&victim->offered, stolen, COUNT_OF(stolen));
    if (count == 0)
        return 0;
    for (unsigned i = 0; i < count; i++) {
        /* In this order, so that whoever sees it no longer offered also sees its new owner. */
        atomic_store(&stolen[i]->owner, worker);
        atomic_store(&stolen[i]->offered, false);
        strand_enqueue(&worker->ready, stolen[i]);
    }
    atomic_fetch_sub_explicit(&victim->strands, count, memory_order_relaxed);
    atomic_fetch_add_explicit(&worker->strands, count, memory_order_relaxed);
    metric_add(worker->steals, count);
    /* Under forced stealing no owner takes its strands back, so a thief looks until none is left.
     */
    if (UNLIKELY(worker->runtime->stealing == STEALING_FORCED))
        mail_signal_worker(worker);
    worker->now_ns = clock_now();
    return count;
}

bool steal_from_others(struct worker *worker)
{
    unsigned others = worker->runtime->worker_count - 1;
    if (worker->runtime->stealing == STEALING_OFF)
        return false;
    unsigned first = others > 1 ? (unsigned)random_below(thread_random(), others) : 0;
    for (unsigned i = 0; i < others; i++)
        if (steal_from(worker, neighbour(worker, 1 + (first + i) % others)))
            return true;
    return false;
}
