#include "sched/supervisor.h"

#include "base/memory.h"
#include "sched/internal.h"
#include "sched/latch.h"

/* A strand stays in the shard of the worker that started it, so the lock is rarely contended. */
struct supervisor_shard {
    CACHE_ALIGNED struct supervisor *supervisor;
    CACHE_ALIGNED pthread_mutex_t lock;
    struct list strands;
};

static pthread_mutex_t all_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list all_supervisors;

struct supervisor *supervisor_of(const struct strand *strand)
{
    return strand->shard ? strand->shard->supervisor : NULL;
}

void supervisor_enter(struct supervisor *supervisor, const char *name)
{
    *supervisor = (struct supervisor){.lock = PTHREAD_MUTEX_INITIALIZER};
    supervisor->shards = memory_exclusive(runtime_workers() * sizeof *supervisor->shards);
    for (unsigned i = 0; supervisor->shards && i < runtime_workers(); i++)
        supervisor->shards[i] =
            (struct supervisor_shard){.supervisor = supervisor, .lock = PTHREAD_MUTEX_INITIALIZER};

    scope_enter(&supervisor->scope, name, SCOPE_SUPERVISE, NEVER);
    supervisor->scope.supervisor = supervisor;
    atomic_store(&supervisor->reason, supervisor->scope.reason);

    pthread_mutex_lock(&all_lock);
    list_push(&all_supervisors, &supervisor->among_all);
    pthread_mutex_unlock(&all_lock);
}

void supervisor_leave(struct supervisor *supervisor)
{
    scope_leave(&supervisor->scope);
    pthread_mutex_lock(&all_lock);
    link_remove(&supervisor->among_all);
    pthread_mutex_unlock(&all_lock);
    free(supervisor->shards);
}

int supervisor_start(struct supervisor *supervisor, struct strand *strand,
                     const struct strand_kind *kind, unsigned worker_index)
{
    if (UNLIKELY(!supervisor->shards))
        return -ENOMEM;
    struct worker *worker = worker_self();
    struct supervisor_shard *shard = &supervisor->shards[worker->index];
    pthread_mutex_lock(&shard->lock);
    bool refused = atomic_load(&supervisor->reason);
    if (!refused) {
        atomic_fetch_add(&supervisor->strands, 1);
        strand->shard = shard;
        list_push(&shard->strands, &strand->member);
        strand_launch(strand, kind, &worker->runtime->workers[worker_index]);
    }
    pthread_mutex_unlock(&shard->lock);
    return refused ? -ESHUTDOWN : 0;
}

static void for_each_strand(struct supervisor *supervisor, void (*call)(struct strand *strand))
{
    for (unsigned i = 0; supervisor->shards && i < runtime_workers(); i++) {
        struct supervisor_shard *shard = &supervisor->shards[i];
        pthread_mutex_lock(&shard->lock);
        LIST_FOR_EACH(link, &shard->strands)
            call(CONTAINER_OF(link, struct strand, member));
        pthread_mutex_unlock(&shard->lock);
    }
}

void supervisor_for_every_strand(void (*call)(struct strand *strand))
{
    struct strand *first = NULL; /* the only one that has no supervisor */
    pthread_mutex_lock(&all_lock);
    LIST_FOR_EACH(link, &all_supervisors) {
        struct supervisor *supervisor = CONTAINER_OF(link, struct supervisor, among_all);
        for_each_strand(supervisor, call);
        if (!supervisor->scope.fiber->strand->shard)
            first = supervisor->scope.fiber->strand;
    }
    if (first)
        call(first);
    pthread_mutex_unlock(&all_lock);
}

void supervisor_cancel(struct supervisor *supervisor, enum cancel_reason reason)
{
    atomic_store(&supervisor->reason, reason);
    for_each_strand(supervisor, mail_strand);
}

void supervisor_resume(struct supervisor *supervisor)
{
    atomic_store(&supervisor->resumes_all, true);
    for_each_strand(supervisor, mail_strand);
}

void supervisor_forget(struct strand *strand, int result)
{
    struct supervisor_shard *shard = strand->shard;
    if (result < 0)
        atomic_compare_exchange_strong(&shard->supervisor->first_failure, &(int){0}, result);
    pthread_mutex_lock(&shard->lock);
    link_remove(&strand->member);
    pthread_mutex_unlock(&shard->lock);
}

/* The supervisor may be gone as soon as the count is seen at zero, which takes the lock. */
void supervisor_count_out(struct supervisor *supervisor)
{
    size_t strands = atomic_load(&supervisor->strands);
    while (strands > 1)
        if (atomic_compare_exchange_weak(&supervisor->strands, &strands, strands - 1))
            return;

    pthread_mutex_lock(&supervisor->lock);
    if (atomic_fetch_sub(&supervisor->strands, 1) == 1 && supervisor->joiner)
        latch_open(supervisor->joiner);
    pthread_mutex_unlock(&supervisor->lock);
}

int supervisor_await(struct supervisor *supervisor)
{
    int result = 0;
    pthread_mutex_lock(&supervisor->lock);
    while (result == 0 && atomic_load(&supervisor->strands) > 0) {
        struct latch emptied;
        latch_init(&emptied);
        supervisor->joiner = &emptied;
        pthread_mutex_unlock(&supervisor->lock);
        result = latch_wait(&emptied, "join", NEVER);
        pthread_mutex_lock(&supervisor->lock);
        supervisor->joiner = NULL;
    }
    pthread_mutex_unlock(&supervisor->lock);

    if (supervisor->scope.result == 0)
        supervisor->scope.result = atomic_load(&supervisor->first_failure);
    return result;
}

struct task {
    struct strand strand;
    struct strand_kind kind;
    int (*run)(void *argument);
    void *argument;
};

static int run_task(struct strand *strand, int resumed)
{
    (void)resumed;
    struct task *task = CONTAINER_OF(strand, struct task, strand);
    return task->run(task->argument);
}

static void release_task(struct strand *strand)
{
    free(CONTAINER_OF(strand, struct task, strand));
}

int supervisor_spawn(struct supervisor *supervisor, const char *name, int (*run)(void *argument),
                     void *argument, unsigned worker_index, enum placement placement)
{
    struct task *task = memory_exclusive(sizeof *task);
    if (!task)
        return -ENOMEM;
    *task = (struct task){.kind = {name, run_task, release_task}, .run = run, .argument = argument};
    task->strand.may_use_reserve = true;
    if (placement == PLACEMENT_PINNED)
        strand_pin(&task->strand);
    int result = supervisor_start(supervisor, &task->strand, &task->kind, worker_index);
    if (result < 0)
        free(task);
    return result;
}
