/* The scheduler's inner workings. Nothing outside sched/ includes this. */
#pragma once

#include "metrics/metric.h"
#include "sched/offload.h"
#include "sched/primitives/context.h"
#include "sched/primitives/freelist.h"
#include "sched/primitives/runqueue.h"
#include "sched/runtime.h"
#include "sched/strand.h"
#include "sched/thread_pool.h"

#include <pthread.h>

/* How long a strand runs before a safepoint yields, and how long a worker runs strands before it
 * enters its ring. */
#define TIME_SLICE_NS (250 * MICROSECOND)

enum fiber_state {
    FIBER_READY,
    FIBER_RUNNING,
    FIBER_PARKED,
    FIBER_YIELDED,
    FIBER_YIELDED_LOW_PRIORITY,
    FIBER_ENDED
};

/* A fiber's struct is at the top of its own stack. */
struct fiber {
    struct context context;
    enum fiber_state state;
    int result; /* of its last wait, and in the end of `run` */
    struct strand *strand;
    struct scope *scope; /* the innermost */
    struct fiber *next_ready;
    struct timer timer;
    uint64_t limit_ns;   /* of the wait; the timer may be set earlier, for the long-wait hook */
    struct link waiting; /* on a condition */
    const char *waits_for;
    uint64_t parked_ns;
    int (*run)(void *argument);
    void *argument;
    struct scope own_scope;
    struct spare spare;
};

struct strand_queue {
    struct strand *first, *last;
    unsigned count;
    uint64_t cost_ns;
};

struct worker {
    /* Only for the worker's own thread. */
    struct runtime *runtime;
    unsigned index;
    uint64_t now_ns;
    uint64_t next_pass_ns; /* when this pass was due to begin, at the latest */
    /* After a pause, time limits that end later than its start are held off (see worker.c). */
    uint64_t paused_at_ns; /* NEVER otherwise */
    uint64_t catch_up_until_ns;
    struct strand *strand; /* the one whose turn it is, or whose op has completed */
    struct fiber *fiber;
    struct context context;
    struct ring *ring;
    struct strand_queue ready;
    struct strand_queue low_priority; /* see fiber_yield_low_priority */
    bool skipped_low_priority;
    struct freelist fibers, small_buffers, large_buffers, pipes;
    struct timer trim_timer;
    struct metric *steals, *busy, *passes, *switches, *stalls;

    /* Written by its own thread, and read by the monitor. */
    _Atomic uint64_t pass_count;
    _Atomic uint64_t wakes, resumes; /* of fibers, wherever the other half happens */
    _Atomic(const char *) running;

    struct wheel wheel;

    /* Shared with the other workers. */
    CACHE_ALIGNED struct runqueue offered;
    CACHE_ALIGNED _Atomic(struct strand *) mailbox;
    atomic_bool sleeping;
    atomic_bool asked_to_steal;
    CACHE_ALIGNED atomic_uint strands; /* that it owns */
    int wake_fd;                       /* an eventfd: a write ends the worker's sleep */
    pthread_t thread;
    clockid_t cpu_clock;
};

struct runtime {
    struct worker *workers;
    unsigned worker_count;
    enum stealing stealing;
    atomic_bool stopping;
    struct metric *live_fibers, *lost_wakeups;
    CACHE_ALIGNED atomic_bool searching; /* a thief was woken, and has yet to look */
    CACHE_ALIGNED struct thread_pool pools[OFFLOAD_KIND_COUNT];
};

/* Adds one to a counter that only the calling thread writes. */
static inline void count_own(_Atomic uint64_t *counter)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

/* Whether a deadline or a wait's limit has passed. */
static inline bool worker_has_passed(const struct worker *worker, uint64_t time_ns)
{
    return time_ns <= worker->now_ns && time_ns <= worker->paused_at_ns;
}

/* worker.c */
struct worker *worker_self(void);
MUST_CHECK int worker_attach(struct worker *worker, struct problem *problem);
void worker_loop(struct worker *worker);
void worker_detach(struct worker *worker);
void strand_enqueue(struct strand_queue *queue, struct strand *strand);
struct strand *strand_dequeue(struct strand_queue *queue);
void strand_queue_prepend(struct strand_queue *queue, const struct strand_queue *front);

/* steal.c */
struct worker *steal_find_sleeper(const struct worker *worker);
void steal_offer(struct worker *worker);
struct strand *steal_back(struct worker *worker);
bool steal_from_others(struct worker *worker);

/* mail.c: from any thread, but mail_read. The caller keeps the strand alive during the call. */
void mail_strand(struct strand *strand);
void mail_read(struct worker *worker);
void mail_signal_worker(struct worker *worker);
bool mail_wake(struct worker *worker);

/* strand.c */
void strand_launch(struct strand *strand, const struct strand_kind *kind, struct worker *owner);
void strand_take_turn(struct worker *worker, struct strand *strand);
void strand_make_ready(struct worker *worker, struct fiber *fiber);
void strand_receive_mail(struct worker *worker, struct strand *strand);

/* fiber.c */
void fiber_make_reserve(struct worker *worker);
struct fiber *fiber_create(struct strand *strand, int (*run)(void *), void *argument);
void fiber_resume(struct worker *worker, struct fiber *fiber);
void fiber_interrupt(struct fiber *fiber, int result);
void fiber_recycle(struct worker *worker, struct fiber *fiber);
void fiber_destroy(struct spare *spare);

/* scope.c */
void scope_begin_root(struct fiber *fiber, uint64_t deadline_ns);
void scope_end_fiber(struct fiber *fiber, int result);

/* latch.c */
void latch_wake_opened(struct strand *strand);

/* supervisor.c */
struct supervisor *supervisor_of(const struct strand *strand);
void supervisor_cancel(struct supervisor *supervisor, enum cancel_reason reason);
MUST_CHECK int supervisor_await(struct supervisor *supervisor);
void supervisor_forget(struct strand *strand, int result);
void supervisor_count_out(struct supervisor *supervisor);
/* Any worker's strands, each kept alive for the call, which must not start or end one. */
void supervisor_for_every_strand(void (*call)(struct strand *strand));

/* offload.c */
void offload_init(struct runtime *runtime);
void offload_destroy(struct runtime *runtime);

/* inspect/monitor.c. monitor_start logs a warning and returns NULL if its thread cannot start. */
struct monitor *monitor_start(struct runtime *runtime, uint64_t period_ns);
void monitor_stop(struct monitor *monitor);

/* inspect/inspect.c */
void inspect_answer(struct worker *worker, struct strand *strand);
