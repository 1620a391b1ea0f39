#include "sched/runtime.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/thread.h"
#include "sched/internal.h"
#include "sched/primitives/cpus.h"
#include "sched/ring.h"

#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

/* One run of the runtime, with what only its start and end need. */
struct run {
    struct runtime runtime;
    struct strand main_strand;
    int (*main)(void *argument);
    void *argument;
    int result;
    unsigned threads;
    struct problem problem;
    sem_t attached, started;
};

static struct run *run_of(struct runtime *runtime)
{
    return CONTAINER_OF(runtime, struct run, runtime);
}

static enum stealing choose_stealing(enum stealing wanted, unsigned workers)
{
    if (workers == 1)
        return STEALING_OFF;
    if (wanted != STEALING_DEFAULT)
        return wanted;
    const char *setting = getenv("WEFT_STEALING");
    if (!setting || strcmp(setting, "on") == 0)
        return STEALING_ON;
    if (strcmp(setting, "off") == 0)
        return STEALING_OFF;
    if (strcmp(setting, "forced") == 0)
        return STEALING_FORCED;
    log_warning("WEFT_STEALING is \"%s\", not on, off or forced: stealing stays on", setting);
    return STEALING_ON;
}

static enum io_backend io_from_environment(void)
{
    const char *setting = getenv("WEFT_IO");
    if (!setting || !*setting)
        return IO_BACKEND_AUTO;
    for (enum io_backend io = 0; io_backend_names[io]; io++)
        if (strcmp(setting, io_backend_names[io]) == 0)
            return io;
    log_warning("WEFT_IO is \"%s\", not auto, uring or epoll: it is taken as auto", setting);
    return IO_BACKEND_AUTO;
}

/* Each time that the table of descriptors grows, the kernel holds up the threads that need it for
 * milliseconds. Before there are threads, it costs only the memory: 8 bytes a descriptor. */
static void grow_descriptor_table(void)
{
    enum { AMPLE_DESCRIPTORS = 1 << 16 };
    int any = eventfd(0, EFD_CLOEXEC);
    if (any < 0)
        return;
    long size = MIN(sysconf(_SC_OPEN_MAX), (long)AMPLE_DESCRIPTORS);
    int highest = fcntl(any, F_DUPFD_CLOEXEC, (int)size - 1);
    if (highest >= 0)
        close(highest);
    close(any);
}

static void prepare_process(void)
{
    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
        descriptors.rlim_cur = descriptors.rlim_max;
        setrlimit(RLIMIT_NOFILE, &descriptors);
    }
    grow_descriptor_table();
    signal(SIGPIPE, SIG_IGN);
}

static void init_worker(struct runtime *runtime, unsigned index)
{
    char label[16];
    snprintf(label, sizeof label, "%u", index);
    struct worker *worker = &runtime->workers[index];
    worker->runtime = runtime;
    worker->index = index;
    worker->wake_fd = -1;
    worker->steals = METRIC_OPEN(METRIC_SCHED_STEALS, label);
    worker->busy = METRIC_OPEN(METRIC_SCHED_BUSY, label);
    worker->passes = METRIC_OPEN(METRIC_SCHED_PASSES, label);
    worker->switches = METRIC_OPEN(METRIC_SCHED_SWITCHES, label);
    worker->stalls = METRIC_OPEN(METRIC_SCHED_STALLS, label);
}

static void init_runtime(struct runtime *runtime, const struct runtime_options *options)
{
    runtime->worker_count = runtime_workers_for(options->workers);
    runtime->stealing = choose_stealing(options->stealing, runtime->worker_count);
    runtime->workers = must(memory_exclusive(runtime->worker_count * sizeof *runtime->workers));
    metrics_set_workers(runtime->worker_count);
    runtime->live_fibers = metric_open(METRIC_SCHED_FIBERS, NULL);
    runtime->lost_wakeups = metric_open(METRIC_SCHED_LOST_WAKEUPS, NULL);
    for (unsigned i = 0; i < runtime->worker_count; i++)
        init_worker(runtime, i);
    offload_init(runtime);
}

static void destroy_runtime(struct runtime *runtime)
{
    offload_destroy(runtime);
    for (unsigned i = 0; i < runtime->worker_count; i++) {
        struct worker *worker = &runtime->workers[i];
        struct metric *metrics[] = {worker->steals, worker->busy, worker->passes, worker->switches,
                                    worker->stalls};
        for (size_t m = 0; m < COUNT_OF(metrics); m++)
            metric_close(metrics[m]);
        if (worker->wake_fd >= 0)
            close(worker->wake_fd);
    }
    metric_close(runtime->live_fibers);
    metric_close(runtime->lost_wakeups);
    free(runtime->workers);
}

static int attach(struct worker *worker)
{
    struct problem *problem = &run_of(worker->runtime)->problem;
    worker->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (worker->wake_fd < 0)
        return problem_set(problem, -EMFILE, "cannot start a worker: %s", error_text(last_error()));
    return worker_attach(worker, problem);
}

static void await_post(sem_t *semaphore)
{
    while (sem_wait(semaphore) < 0) {
    }
}

/* A ring belongs to the thread that makes it. No worker runs until all of them have theirs. */
static void *worker_thread(void *argument)
{
    struct worker *worker = argument;
    struct run *run = run_of(worker->runtime);
    int result = run->result = attach(worker);
    sem_post(&run->attached);
    await_post(&run->started);
    if (result == 0)
        worker_loop(worker);
    worker_detach(worker);
    return NULL;
}

/* Returns how many workers have a thread, the caller's among them. Sets `result` on failure. */
static unsigned create_threads(struct run *run)
{
    unsigned count = 1;
    run->result = attach(&run->runtime.workers[0]);
    for (; run->result == 0 && count < run->runtime.worker_count; count++) {
        struct worker *worker = &run->runtime.workers[count];
        int error = -pthread_create(&worker->thread, NULL, worker_thread, worker);
        if (error < 0) {
            run->result = problem_set(&run->problem, error, "cannot start worker %u: %s", count,
                                      error_text(error));
            break;
        }
        await_post(&run->attached);
    }
    return count;
}

static int run_main(struct strand *strand, int resumed)
{
    (void)resumed;
    struct run *run = CONTAINER_OF(strand, struct run, main_strand);
    run->result = run->main(run->argument);
    return 0;
}

static void stop(struct strand *main_strand)
{
    struct runtime *runtime = &CONTAINER_OF(main_strand, struct run, main_strand)->runtime;
    atomic_store(&runtime->stopping, true);
    for (unsigned i = 0; i < runtime->worker_count; i++)
        mail_signal_worker(&runtime->workers[i]);
}

static void serve_as_first_worker(struct run *run, uint64_t monitor_period_ns)
{
    static const struct strand_kind process = {"process", run_main, stop};
    struct monitor *monitor = monitor_start(&run->runtime, monitor_period_ns);
    strand_pin(&run->main_strand);
    strand_launch(&run->main_strand, &process, &run->runtime.workers[0]);
    worker_loop(&run->runtime.workers[0]);
    monitor_stop(monitor);
}

/* Whether or not this succeeds, end_workers follows. */
static int start_workers(struct run *run, const struct runtime_options *options, enum io_backend io)
{
    ring_choose(io);
    run->runtime = (struct runtime){0};
    init_runtime(&run->runtime, options);
    run->threads = create_threads(run);
    int result = run->result;
    atomic_store(&run->runtime.stopping, result < 0);
    for (unsigned i = 1; i < run->threads; i++)
        sem_post(&run->started);
    return result;
}

static void end_workers(struct run *run)
{
    for (unsigned i = 1; i < run->threads; i++)
        pthread_join(run->runtime.workers[i].thread, NULL);
    worker_detach(&run->runtime.workers[0]);
    destroy_runtime(&run->runtime);
}

/* It may be only the last worker that gets no io_uring, so all of them start over. */
static int start_on_either(struct run *run, const struct runtime_options *options)
{
    if (start_workers(run, options, IO_BACKEND_URING) == 0)
        return 0;
    struct problem denial = run->problem;
    end_workers(run);
    TRY(start_workers(run, options, IO_BACKEND_EPOLL));
    log_warning("%s. Going on with epoll; --io epoll chooses it with no warning", denial.text);
    return 0;
}

int runtime_run(const struct runtime_options *options, int (*main)(void *argument), void *argument)
{
    struct run run = {.main = main, .argument = argument};
    sem_init(&run.attached, 0, 0);
    sem_init(&run.started, 0, 0);
    prepare_process();
    log_begin_run();

    enum io_backend io = options->io ? *options->io : io_from_environment();
    int result =
        io == IO_BACKEND_AUTO ? start_on_either(&run, options) : start_workers(&run, options, io);
    if (result < 0)
        log_error("%s", run.problem.text);
    else
        serve_as_first_worker(&run,
                              options->monitor_period_ns ? options->monitor_period_ns : SECOND);
    end_workers(&run);
    log_end_run();
    return run.result;
}

unsigned runtime_workers_for(unsigned setting)
{
    return MIN(setting ? setting : cpus_available(), MAX_WORKERS);
}

unsigned runtime_workers(void)
{
    return worker_self()->runtime->worker_count;
}

unsigned runtime_pick_worker(void)
{
    const struct worker *own = worker_self();
    unsigned count = own->runtime->worker_count;
    if (count == 1)
        return 0;
    unsigned other = (own->index + 1 + (unsigned)random_below(thread_random(), count - 1)) % count;
    unsigned ours = atomic_load_explicit(&own->strands, memory_order_relaxed);
    unsigned theirs =
        atomic_load_explicit(&own->runtime->workers[other].strands, memory_order_relaxed);
    return ours > theirs + theirs / 8 + 1 ? other : own->index;
}

uint64_t runtime_busy_ns(unsigned worker_index)
{
    return clock_read(worker_self()->runtime->workers[worker_index].cpu_clock);
}

void runtime_collect_metrics(void)
{
    struct runtime *runtime = worker_self()->runtime;
    for (unsigned i = 0; i < runtime->worker_count; i++) {
        struct worker *worker = &runtime->workers[i];
        metric_set(worker->busy, (double)runtime_busy_ns(i));
        metric_set(worker->passes, (double)atomic_load(&worker->pass_count));
        metric_set(worker->switches, (double)atomic_load(&worker->resumes));
    }
}
