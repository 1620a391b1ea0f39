/* A worker's loop. Each pass runs the ready strands and then enters the ring, once. */
#include "sched/internal.h"

#include "base/thread.h"
#include "sched/buffer.h"
#include "sched/pipe.h"
#include "sched/ring.h"

/* What the kernel spends on the I/O of a turn, which the turn's own time does not show. */
#define TURN_OVERHEAD_NS (5 * MICROSECOND)
#define TRIM_PERIOD_NS (500 * MILLISECOND)

/* A pass that begins this late follows a pause: a stop signal, a frozen or throttled cgroup, a
 * virtual machine that was moved, or a turn that took too long. */
#define SHORTEST_PAUSE_NS (20 * MILLISECOND)
#define LONGEST_CATCH_UP_NS SECOND

enum { TURNS_A_PASS = 256 };

static _Thread_local struct worker *self;

PER_THREAD_ACCESSOR struct worker *worker_self(void)
{
    return self;
}

void strand_enqueue(struct strand_queue *queue, struct strand *strand)
{
    strand->next_ready = NULL;
    if (queue->first)
        queue->last->next_ready = strand;
    else
        queue->first = strand;
    queue->last = strand;
    queue->count++;
    queue->cost_ns += strand->cost_ns + TURN_OVERHEAD_NS;
}

struct strand *strand_dequeue(struct strand_queue *queue)
{
    struct strand *strand = queue->first;
    if (strand) {
        queue->first = strand->next_ready;
        queue->count--;
        queue->cost_ns -= strand->cost_ns + TURN_OVERHEAD_NS;
    }
    return strand;
}

void strand_queue_prepend(struct strand_queue *queue, const struct strand_queue *front)
{
    if (!front->first)
        return;
    front->last->next_ready = queue->first;
    if (!queue->first)
        queue->last = front->last;
    queue->first = front->first;
    queue->count += front->count;
    queue->cost_ns += front->cost_ns;
}

static void put_first(struct strand_queue *queue, struct strand *strand)
{
    struct strand_queue front = {0};
    strand_enqueue(&front, strand);
    strand_queue_prepend(queue, &front);
}

/* Moves one low-priority strand to the ready queue, and a second if an idle worker can steal it.
 * Ordinary work first gets a pass to itself, so that what it sends is not held up either. */
static void admit_low_priority(struct worker *worker)
{
    worker->skipped_low_priority = worker->ready.first && !worker->skipped_low_priority;
    if (worker->skipped_low_priority)
        return;
    worker->low_priority.first->is_low_priority = false;
    strand_enqueue(&worker->ready, strand_dequeue(&worker->low_priority));
    if (worker->low_priority.first && steal_find_sleeper(worker))
        strand_enqueue(&worker->ready, strand_dequeue(&worker->low_priority));
}

/* A low-priority strand that was meant for a thief goes to the front of the low-priority queue, on
 * whichever worker has it now. */
static void run_unless_low_priority(struct worker *worker, struct strand *strand)
{
    if (UNLIKELY(strand->is_low_priority))
        put_first(&worker->low_priority, strand);
    else
        strand_take_turn(worker, strand);
}

/* Offered and private strands alternate, so that neither kind starves the other. */
static void run_ready(struct worker *worker)
{
    uint64_t end_ns = worker->now_ns + TIME_SLICE_NS;
    for (unsigned turns = 0; turns < TURNS_A_PASS && worker->now_ns < end_ns; turns++) {
        struct strand *kept = strand_dequeue(&worker->ready);
        if (kept)
            run_unless_low_priority(worker, kept);
        struct strand *offered = steal_back(worker);
        if (offered)
            run_unless_low_priority(worker, offered);
        else if (!kept)
            break;
    }
    atomic_store_explicit(&worker->running, NULL, memory_order_relaxed);
}

static bool has_work(const struct worker *worker)
{
    return worker->ready.first || worker->low_priority.first ||
           (worker->runtime->stealing == STEALING_ON && runqueue_size(&worker->offered) > 0);
}

static void end_search(struct worker *worker)
{
    if (atomic_load(&worker->asked_to_steal) && atomic_exchange(&worker->asked_to_steal, false))
        atomic_store(&worker->runtime->searching, false);
}

static bool is_catching_up(const struct worker *worker)
{
    return worker->paused_at_ns != NEVER;
}

/* What came during a pause may have come in time. So time limits are held off until the worker has
 * dealt with it, which on a busy worker may take as long again as the pause. */
static void begin_catching_up(struct worker *worker)
{
    uint64_t pause_ns = worker->now_ns - worker->next_pass_ns;
    ring_reap_all(worker->ring, worker);
    if (is_catching_up(worker))
        return;
    worker->paused_at_ns = worker->next_pass_ns - 1;
    worker->catch_up_until_ns = worker->now_ns + MIN(pause_ns, LONGEST_CATCH_UP_NS);
}

/* No timer fires before the I/O that is ready has completed. */
static void reap_and_fire_timers(struct worker *worker)
{
    ring_reap(worker->ring, worker);
    if (UNLIKELY(clock_between(worker->next_pass_ns, worker->now_ns) >= SHORTEST_PAUSE_NS))
        begin_catching_up(worker);
    else if (wheel_next(&worker->wheel) <= worker->now_ns && ring_holds_more(worker->ring))
        ring_reap_all(worker->ring, worker);

    if (UNLIKELY(is_catching_up(worker)) && has_work(worker) &&
        worker->now_ns < worker->catch_up_until_ns)
        return;
    worker->paused_at_ns = NEVER;
    wheel_advance(&worker->wheel, worker->now_ns);
}

static void enter_ring(struct worker *worker)
{
    if (has_work(worker) || UNLIKELY(is_catching_up(worker))) {
        ring_enter(worker->ring, RING_POLL, NEVER);
        return;
    }
    atomic_store(&worker->sleeping, true);
    bool called = atomic_load(&worker->mailbox) || atomic_load(&worker->asked_to_steal);
    worker->next_pass_ns = MAX(worker->next_pass_ns, wheel_next(&worker->wheel));
    ring_enter(worker->ring, called ? RING_POLL : RING_SLEEP, wheel_next(&worker->wheel));
    atomic_store_explicit(&worker->sleeping, false, memory_order_relaxed);
}

static void trim_freelists(struct timer *timer)
{
    struct worker *worker = CONTAINER_OF(timer, struct worker, trim_timer);
    freelist_trim(&worker->fibers, fiber_destroy);
    freelist_trim(&worker->small_buffers, buffer_destroy);
    freelist_trim(&worker->large_buffers, buffer_destroy);
    freelist_clear(&worker->pipes, pipe_destroy);
}

static void plan_trim(struct worker *worker)
{
    if (!timer_is_set(&worker->trim_timer) &&
        (freelist_in_excess(&worker->fibers) || freelist_in_excess(&worker->small_buffers) ||
         freelist_in_excess(&worker->large_buffers) || worker->pipes.first))
        wheel_add(&worker->wheel, &worker->trim_timer, worker->now_ns + TRIM_PERIOD_NS);
}

void worker_loop(struct worker *worker)
{
    worker->next_pass_ns = worker->paused_at_ns = NEVER;
    for (;;) {
        worker->now_ns = clock_now();
        reap_and_fire_timers(worker);
        worker->next_pass_ns = worker->now_ns;
        mail_read(worker);
        if (worker->low_priority.first)
            admit_low_priority(worker);

        /* A thief may have caught up already, and would find the strands overdue. */
        if (LIKELY(!is_catching_up(worker)))
            steal_offer(worker);
        if (!has_work(worker) || worker->runtime->stealing == STEALING_FORCED)
            steal_from_others(worker);
        end_search(worker);
        run_ready(worker);

        count_own(&worker->pass_count);
        if (atomic_load_explicit(&worker->runtime->stopping, memory_order_relaxed))
            return;
        if (!has_work(worker) && steal_from_others(worker))
            run_ready(worker);
        plan_trim(worker);
        enter_ring(worker);
    }
}

int worker_attach(struct worker *worker, struct problem *problem)
{
    self = worker;
    thread_set_index(worker->index);
    context_adopt_thread(&worker->context);
    pthread_getcpuclockid(pthread_self(), &worker->cpu_clock);
    worker->trim_timer.fire = trim_freelists;
    TRY(ring_open(&worker->ring, worker->wake_fd, problem));
    fiber_make_reserve(worker);
    return 0;
}

void worker_detach(struct worker *worker)
{
    ring_close(worker->ring);
    freelist_clear(&worker->fibers, fiber_destroy);
    freelist_clear(&worker->small_buffers, buffer_destroy);
    freelist_clear(&worker->large_buffers, buffer_destroy);
    freelist_clear(&worker->pipes, pipe_destroy);
    self = NULL;
}
