#include "sched/thread_pool.h"

#include "sched/latch.h"
#include "sched/scope.h"

#include <assert.h>

/* On the stack of the fiber that waits for it. */
struct job {
    struct thread_pool *pool;
    int (*run)(void *argument);
    void *argument;
    int result;
    bool is_queued;
    struct queue_link link;
    struct latch done;
};

/* On its thread's stack. */
struct idle_thread {
    struct link link;
    pthread_cond_t woken;
    struct job *job;
};

void thread_pool_init(struct thread_pool *pool, struct thread_pool_options options)
{
    *pool = (struct thread_pool){.options = options};
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->thread_ended, NULL);
    queue_init(&pool->jobs);
}

/* The static functions from here to run_thread are called with the pool's lock held. */

static void enqueue(struct thread_pool *pool, struct job *job)
{
    queue_append(&pool->jobs, &job->link);
    job->is_queued = true;
    pool->job_count++;
}

static void dequeue(struct thread_pool *pool, struct job *job)
{
    queue_remove(&job->link);
    job->is_queued = false;
    pool->job_count--;
}

/* Wakes the thread that became idle last, so that under a light load the others stay idle and end.
 * A `job` of NULL ends the thread. Returns false if no thread is idle. */
static bool wake_idle_thread(struct thread_pool *pool, struct job *job)
{
    struct link *link = list_pop(&pool->idle_threads);
    if (!link)
        return false;
    struct idle_thread *thread = CONTAINER_OF(link, struct idle_thread, link);
    thread->job = job;
    pthread_cond_signal(&thread->woken);
    return true;
}

static struct job *wait_while_idle(struct thread_pool *pool)
{
    uint64_t until_ns = clock_after(clock_now(), pool->options.idle_ns);
    struct timespec until = {(time_t)(until_ns / SECOND), (long)(until_ns % SECOND)};
    struct idle_thread self = {.woken = PTHREAD_COND_INITIALIZER};
    list_push(&pool->idle_threads, &self.link);
    while (link_is_listed(&self.link))
        if (pthread_cond_clockwait(&self.woken, &pool->lock, CLOCK_MONOTONIC, &until) == ETIMEDOUT)
            link_remove(&self.link);
    pthread_cond_destroy(&self.woken);
    return self.job;
}

/* NULL when the calling thread is to end. */
static struct job *next_job(struct thread_pool *pool)
{
    if (queue_is_empty(&pool->jobs))
        return wait_while_idle(pool);
    struct job *job = CONTAINER_OF(queue_first(&pool->jobs), struct job, link);
    dequeue(pool, job);
    return job;
}

/* Releases the lock. Each thread that ends joins the one before it, and thread_pool_destroy joins
 * the last, so that no thread is still in its destructors when the process exits. */
static void unlock_and_end_thread(struct thread_pool *pool)
{
    bool has_previous = pool->has_unjoined;
    pthread_t previous = pool->unjoined;
    pool->unjoined = pthread_self();
    pool->has_unjoined = true;
    pool->thread_count--;
    pthread_cond_signal(&pool->thread_ended);
    pthread_mutex_unlock(&pool->lock);
    if (has_previous)
        pthread_join(previous, NULL);
}

/* A thread keeps the signal mask of the worker that started it: the signals that fibers wait for
 * stay blocked, and a program that a job starts does not begin with all the others blocked. */
static void *run_thread(void *first_job)
{
    struct job *job = first_job;
    struct thread_pool *pool = job->pool;
    pthread_setname_np(pthread_self(), pool->options.name);
    for (;;) {
        job->result = job->run(job->argument);
        pthread_mutex_lock(&pool->lock);
        latch_open(&job->done);
        job = next_job(pool);
        if (!job)
            break;
        pthread_mutex_unlock(&pool->lock);
    }
    unlock_and_end_thread(pool);
    return NULL;
}

/* With the lock held. If a further thread cannot start, the job waits for those that there are. */
static int dispatch(struct thread_pool *pool, struct job *job)
{
    if (wake_idle_thread(pool, job))
        return 0;
    if (pool->thread_count < pool->options.thread_limit) {
        pthread_t thread;
        int error = pthread_create(&thread, NULL, run_thread, job);
        pool->thread_count += error == 0;
        if (error == 0 || pool->thread_count == 0)
            return -error;
    }
    if (pool->job_count >= pool->options.queue_limit)
        return -EBUSY;
    enqueue(pool, job);
    return 0;
}

static int submit(struct thread_pool *pool, struct job *job)
{
    pthread_mutex_lock(&pool->lock);
    int result = dispatch(pool, job);
    pthread_mutex_unlock(&pool->lock);
    return result;
}

/* Returns false if the job has begun. */
static bool withdraw(struct thread_pool *pool, struct job *job)
{
    pthread_mutex_lock(&pool->lock);
    bool was_queued = job->is_queued;
    if (was_queued)
        dequeue(pool, job);
    pthread_mutex_unlock(&pool->lock);
    return was_queued;
}

static void await_shielded(struct job *job)
{
    SHIELD(finishing);
    while (!latch_is_open(&job->done))
        IGNORE(latch_wait(&job->done, job->pool->options.name, NEVER));
}

int thread_pool_run(struct thread_pool *pool, int (*run)(void *argument), void *argument)
{
    TRY(scope_check());
    struct job job = {.pool = pool, .run = run, .argument = argument};
    latch_init(&job.done);
    TRY(submit(pool, &job));

    int interruption = latch_wait(&job.done, pool->options.name, NEVER);
    if (interruption < 0) {
        if (withdraw(pool, &job))
            return interruption;
        await_shielded(&job);
    }
    /* The thread opened the latch under the lock, and may not have finished with it yet. */
    pthread_mutex_lock(&pool->lock);
    pthread_mutex_unlock(&pool->lock);
    return job.result;
}

/* A thread becomes idle before it releases the lock under which it finished its last job. */
void thread_pool_destroy(struct thread_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    assert(queue_is_empty(&pool->jobs));
    while (wake_idle_thread(pool, NULL))
        continue;
    while (pool->thread_count > 0)
        pthread_cond_wait(&pool->thread_ended, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
    if (pool->has_unjoined)
        pthread_join(pool->unjoined, NULL);
    pthread_cond_destroy(&pool->thread_ended);
    pthread_mutex_destroy(&pool->lock);
}
