/* A thread that reports what the workers cannot notice themselves: a stuck worker, and a lost
 * wake-up. It logs and counts them, and repairs nothing. */
#include "sched/internal.h"

#include "base/log.h"
#include "base/memory.h"

#include <semaphore.h>

struct worker_sample {
    uint64_t pass_count;
    unsigned stalls;
    bool awake, stuck;
};

struct monitor {
    struct runtime *runtime;
    uint64_t period_ns;
    pthread_t thread;
    sem_t stop;
    unsigned suspicious_checks; /* in a row */
    unsigned lost_wakeups;
    struct worker_sample last[];
};

/* Returns whether the worker has slept since the last check. Idle is not stuck. */
static bool check_worker(struct monitor *monitor, struct worker *worker)
{
    struct worker_sample *last = &monitor->last[worker->index];
    uint64_t pass_count = atomic_load(&worker->pass_count);
    bool awake = !atomic_load(&worker->sleeping);
    bool still = pass_count == last->pass_count;
    bool stuck = still && awake && last->awake;

    if (stuck && !last->stuck) {
        const char *running = atomic_load(&worker->running);
        log_warning("worker %u is stuck in \"%s\": it has not looked at its I/O for %.2g s",
                    worker->index, running ? running : "the scheduler",
                    (double)monitor->period_ns / SECOND);
        metric_set(worker->stalls, ++last->stalls);
    }
    *last = (struct worker_sample){pass_count, last->stalls, awake, stuck};
    return still && !awake;
}

/* While all workers sleep, every fiber that was woken must have run: one that has not is neither
 * parked nor queued. */
static bool has_unresumed_fiber(const struct runtime *runtime)
{
    uint64_t not_resumed = 0;
    for (unsigned i = 0; i < runtime->worker_count; i++) {
        struct worker *worker = &runtime->workers[i];
        if (!atomic_load(&worker->sleeping))
            return false;
        not_resumed += atomic_load(&worker->wakes) - atomic_load(&worker->resumes);
    }
    return not_resumed != 0;
}

/* A worker that has been handed a strand still seems asleep while it waits for a CPU, so on a busy
 * machine one look proves little. */
static bool fiber_stays_unresumed(const struct monitor *monitor)
{
    enum { LOOKS = 10 };
    struct timespec pause = {.tv_nsec = (long)(MIN(monitor->period_ns, SECOND) / 10 / LOOKS)};
    int looks = 0;
    for (; looks < LOOKS && has_unresumed_fiber(monitor->runtime); looks++)
        nanosleep(&pause, NULL);
    return looks == LOOKS;
}

/* While a worker sleeps, nothing may wait in its mailbox. */
static bool wakeup_seems_lost(struct monitor *monitor)
{
    bool mail_unread = false;
    for (unsigned i = 0; i < monitor->runtime->worker_count; i++) {
        struct worker *worker = &monitor->runtime->workers[i];
        mail_unread |= check_worker(monitor, worker) && atomic_load(&worker->mailbox);
    }
    return mail_unread || fiber_stays_unresumed(monitor);
}

/* The readings are not taken at one instant, so only a finding that lasts counts. */
enum { CHECKS_TO_BE_SURE = 5 };

static void check(struct monitor *monitor)
{
    monitor->suspicious_checks = wakeup_seems_lost(monitor) ? monitor->suspicious_checks + 1 : 0;
    if (monitor->suspicious_checks == CHECKS_TO_BE_SURE) {
        log_error(
            "a wake-up was lost: a fiber is neither parked nor queued. This is a bug in weft");
        metric_set(monitor->runtime->lost_wakeups, ++monitor->lost_wakeups);
    }
}

static void *watch(void *argument)
{
    struct monitor *monitor = argument;
    for (;;) {
        uint64_t next_ns = clock_now() + monitor->period_ns;
        struct timespec next = {(time_t)(next_ns / SECOND), (long)(next_ns % SECOND)};
        if (sem_clockwait(&monitor->stop, CLOCK_MONOTONIC, &next) == 0)
            return NULL;
        if (last_error() == -ETIMEDOUT)
            check(monitor);
    }
}

struct monitor *monitor_start(struct runtime *runtime, uint64_t period_ns)
{
    struct monitor *monitor =
        must(calloc(1, sizeof *monitor + runtime->worker_count * sizeof monitor->last[0]));
    monitor->runtime = runtime;
    monitor->period_ns = period_ns;
    sem_init(&monitor->stop, 0, 0);
    int error = -pthread_create(&monitor->thread, NULL, watch, monitor);
    if (error == 0)
        return monitor;
    log_warning("stuck workers will go unreported: cannot start a thread: %s", error_text(error));
    free(monitor);
    return NULL;
}

void monitor_stop(struct monitor *monitor)
{
    if (!monitor)
        return;
    sem_post(&monitor->stop);
    pthread_join(monitor->thread, NULL);
    free(monitor);
}
