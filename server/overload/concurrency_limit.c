#include "server/overload/concurrency_limit.h"

#include "base/memory.h"
#include "metrics/metric.h"
#include "sched/scope.h"

#include <math.h>
#include <pthread.h>

struct concurrency_places {
    pthread_mutex_t lock;
    struct admission_queue admission;
    atomic_size_t holders;     /* limits, and places that are kept */
    atomic_bool has_been_kept; /* by permit_keep_place */
};

struct priority_metrics {
    struct observed_gauge queued;
    struct metric *admissions;
    struct concurrency_limit *concurrency;
};

struct concurrency_limit {
    const struct upstream_config *config;
    const atomic_bool *retired;
    struct observed_gauge limit, in_flight, queued;
    struct metric *shed, *wait;
    struct priority_metrics by_priority[PRIORITY_COUNT];
    struct concurrency_places *places;
};

bool concurrency_limit_is_adaptive(const struct concurrency_limit *concurrency)
{
    return concurrency->config->concurrency == CONCURRENCY_AUTO;
}

static double read_locked(struct concurrency_limit *concurrency, const unsigned *count)
{
    pthread_mutex_lock(&concurrency->places->lock);
    double value = *count == NO_LIMIT ? INFINITY : (double)*count;
    pthread_mutex_unlock(&concurrency->places->lock);
    return *concurrency->retired ? NAN : value;
}

static double read_limit(struct observed_gauge *gauge)
{
    struct concurrency_limit *concurrency = CONTAINER_OF(gauge, struct concurrency_limit, limit);
    return read_locked(concurrency, &concurrency->places->admission.limit);
}

static double read_in_flight(struct observed_gauge *gauge)
{
    struct concurrency_limit *concurrency =
        CONTAINER_OF(gauge, struct concurrency_limit, in_flight);
    return read_locked(concurrency, &concurrency->places->admission.in_flight);
}

static double read_queued(struct observed_gauge *gauge)
{
    struct concurrency_limit *concurrency = CONTAINER_OF(gauge, struct concurrency_limit, queued);
    return read_locked(concurrency, &concurrency->places->admission.backlog.length);
}

static double read_queued_of_priority(struct observed_gauge *gauge)
{
    struct priority_metrics *metrics = CONTAINER_OF(gauge, struct priority_metrics, queued);
    struct concurrency_limit *concurrency = metrics->concurrency;
    return read_locked(concurrency,
                       &concurrency->places->admission.queued[metrics - concurrency->by_priority]);
}

static void open_priority_metrics(struct concurrency_limit *concurrency)
{
    static const char *const names[PRIORITY_COUNT] = {
        [PRIORITY_HIGH] = "high", [PRIORITY_NORMAL] = "normal", [PRIORITY_LOW] = "low"};
    for (size_t i = 0; i < PRIORITY_COUNT; i++) {
        struct priority_metrics *metrics = &concurrency->by_priority[i];
        const char *const labels[] = {concurrency->config->name, names[i]};
        metrics->concurrency = concurrency;
        metrics->admissions = metric_open(METRIC_UPSTREAM_ADMISSIONS, labels);
        observed_gauge_open(&metrics->queued, METRIC_UPSTREAM_WAITING, labels,
                            read_queued_of_priority);
    }
}

static void settle_places_and_unlock(struct concurrency_places *places, uint64_t now_ns)
{
    for (struct admission_waiter *next; (next = admission_next(&places->admission, now_ns));)
        latch_open(&CONTAINER_OF(next, struct permit, waiter)->decided);
    pthread_mutex_unlock(&places->lock);
}

static struct concurrency_places *create_places(const struct upstream_config *config)
{
    struct concurrency_places *places = must(memory_exclusive(sizeof *places));
    *places = (struct concurrency_places){.lock = PTHREAD_MUTEX_INITIALIZER, .holders = 1};
    admission_init(&places->admission,
                   config->concurrency == CONCURRENCY_AUTO ? 0 : (unsigned)config->concurrency,
                   (unsigned)config->queue.size);
    return places;
}

static struct concurrency_places *inherit_places(struct concurrency_places *places,
                                                 const struct upstream_config *config)
{
    places->holders++;
    pthread_mutex_lock(&places->lock);
    places->admission.fixed_limit = places->admission.limit = (unsigned)config->concurrency;
    places->admission.queue_limit = (unsigned)config->queue.size;
    settle_places_and_unlock(places, clock_now());
    return places;
}

static void release_places(struct concurrency_places *places)
{
    if (--places->holders > 0)
        return;
    admission_destroy(&places->admission);
    free(places);
}

struct concurrency_limit *concurrency_limit_create(const struct upstream_config *config,
                                                   const atomic_bool *retired,
                                                   const struct concurrency_limit *predecessor)
{
    if (config->concurrency == 0)
        return NULL;
    bool inherits = predecessor && predecessor->places->has_been_kept &&
                    config->concurrency != CONCURRENCY_AUTO;
    struct concurrency_limit *concurrency = must(memory_exclusive(sizeof *concurrency));
    *concurrency = (struct concurrency_limit){
        .config = config,
        .retired = retired,
        .shed = METRIC_OPEN(METRIC_UPSTREAM_SHED, config->name),
        .wait = METRIC_OPEN(METRIC_STAGE_DURATION, "queue", config->name),
        .places = inherits ? inherit_places(predecessor->places, config) : create_places(config),
    };
    observed_gauge_open(&concurrency->limit, METRIC_UPSTREAM_LIMIT, &config->name, read_limit);
    observed_gauge_open(&concurrency->in_flight, METRIC_UPSTREAM_ADMITTED, &config->name,
                        read_in_flight);
    observed_gauge_open(&concurrency->queued, METRIC_UPSTREAM_QUEUED, &config->name, read_queued);
    open_priority_metrics(concurrency);
    return concurrency;
}

void concurrency_limit_destroy(struct concurrency_limit *concurrency)
{
    if (!concurrency)
        return;
    observed_gauge_close(&concurrency->limit);
    observed_gauge_close(&concurrency->in_flight);
    observed_gauge_close(&concurrency->queued);
    for (size_t i = 0; i < PRIORITY_COUNT; i++) {
        observed_gauge_close(&concurrency->by_priority[i].queued);
        metric_close(concurrency->by_priority[i].admissions);
    }
    metric_close(concurrency->shed);
    metric_close(concurrency->wait);
    release_places(concurrency->places);
    free(concurrency);
}

/* Workers' own clocks lag by different amounts, so the time is read under the lock. */
static uint64_t lock(struct concurrency_limit *concurrency)
{
    pthread_mutex_lock(&concurrency->places->lock);
    return clock_now();
}

static void settle_and_unlock(struct concurrency_limit *concurrency, uint64_t now_ns)
{
    settle_places_and_unlock(concurrency->places, now_ns);
}

/* Called with the lock. */
static void issue(struct concurrency_limit *concurrency, struct permit *permit)
{
    permit->concurrency = concurrency;
    permit->holds_place = permit->owes_report = true;
    permit->expires_ns = clock_after(permit->waiter.admitted_ns,
                                     admission_hold_limit(&concurrency->places->admission));
}

static void begin(struct permit *permit)
{
    permit->concurrency = NULL;
    permit->expires_ns = NEVER;
}

static bool try_now(struct concurrency_limit *concurrency, struct applicant applicant,
                    struct permit *permit, uint64_t now_ns)
{
    permit->waiter = (struct admission_waiter){.deadline_ns = scope_current()->deadline_ns,
                                               .tenant_id = applicant.tenant,
                                               .account.priority = applicant.priority};
    bool admitted = admission_try(&concurrency->places->admission, &permit->waiter, now_ns);
    if (admitted)
        issue(concurrency, permit);
    return admitted;
}

static void count(struct concurrency_limit *concurrency, enum route_priority priority,
                  enum admission_result result)
{
    metric_count(concurrency->by_priority[priority].admissions, result);
    if (result == ADMISSION_SHED)
        metric_add(concurrency->shed, 1);
}

bool concurrency_limit_try(struct concurrency_limit *concurrency, struct applicant applicant,
                           struct permit *permit)
{
    begin(permit);
    if (!concurrency)
        return true;
    uint64_t now_ns = lock(concurrency);
    bool admitted = try_now(concurrency, applicant, permit, now_ns);
    settle_and_unlock(concurrency, now_ns);
    if (admitted)
        count(concurrency, applicant.priority, ADMISSION_ADMITTED);
    return admitted;
}

/* Called with the lock, which it lets go of. */
static int wait_in_line(struct concurrency_limit *concurrency, struct permit *permit,
                        uint64_t now_ns)
{
    struct admission_waiter *waiter = &permit->waiter;
    latch_init(&permit->decided);
    admission_enqueue(&concurrency->places->admission, waiter, now_ns);
    uint64_t until_ns =
        MIN(waiter->give_up_ns, clock_after(now_ns, concurrency->config->queue.timeout_ns));
    settle_and_unlock(concurrency, now_ns);

    int result = latch_wait(&permit->decided, "queue", until_ns);

    now_ns = lock(concurrency);
    if (waiter->state == WAITER_WAITING)
        admission_withdraw(&concurrency->places->admission, waiter, now_ns);
    else if (waiter->state == WAITER_ADMITTED)
        issue(concurrency, permit);
    settle_and_unlock(concurrency, now_ns);

    if (permit->concurrency || result == -ECANCELED)
        return permit->concurrency ? 0 : result;
    return result == 0 && now_ns < until_ns ? -EBUSY : -ETIME;
}

static enum admission_result result_of(int error, struct applicant applicant,
                                       const struct admission_waiter *waiter)
{
    if (error == 0 || error == -ECANCELED)
        return error == 0 ? ADMISSION_ADMITTED : ADMISSION_CANCELLED;
    return error == -ETIME && applicant.has_client_deadline && clock_now() >= waiter->give_up_ns
               ? ADMISSION_CLIENT_DEADLINE
               : ADMISSION_SHED;
}

int concurrency_limit_acquire(struct concurrency_limit *concurrency, struct applicant applicant,
                              struct permit *permit)
{
    begin(permit);
    if (LIKELY(!concurrency))
        return 0;
    uint64_t began_ns = fiber_now(), now_ns = lock(concurrency);
    int result = 0;
    if (try_now(concurrency, applicant, permit, now_ns))
        settle_and_unlock(concurrency, now_ns);
    else
        result = wait_in_line(concurrency, permit, now_ns);
    count(concurrency, applicant.priority, result_of(result, applicant, &permit->waiter));
    metric_observe(concurrency->wait, clock_between(began_ns, fiber_now()));
    return result;
}

static void leave(struct permit *permit, uint64_t now_ns)
{
    if (permit->holds_place)
        admission_leave(&permit->concurrency->places->admission, permit->waiter.account,
                        clock_between(permit->waiter.admitted_ns, now_ns));
    permit->holds_place = false;
    permit->expires_ns = NEVER;
}

void permit_report(struct permit *permit, enum outcome_kind outcome)
{
    if (LIKELY(!permit->concurrency) || !permit->owes_report)
        return;
    uint64_t now_ns = lock(permit->concurrency);
    permit->owes_report = false;
    admission_report(&permit->concurrency->places->admission, &permit->waiter, outcome, now_ns);
    if (concurrency_limit_is_adaptive(permit->concurrency))
        leave(permit, now_ns);
    settle_and_unlock(permit->concurrency, now_ns);
}

void permit_release(struct permit *permit)
{
    if (LIKELY(!permit->concurrency) || !permit->holds_place)
        return;
    uint64_t now_ns = lock(permit->concurrency);
    leave(permit, now_ns);
    settle_and_unlock(permit->concurrency, now_ns);
}

struct kept_place permit_keep_place(struct permit *permit)
{
    if (!permit->concurrency || !permit->holds_place)
        return (struct kept_place){0};
    struct concurrency_places *places = permit->concurrency->places;
    permit->holds_place = false;
    places->holders++;
    places->has_been_kept = true;
    return (struct kept_place){places, permit->waiter.account, permit->waiter.admitted_ns};
}

void kept_place_leave(const struct kept_place *place)
{
    struct concurrency_places *places = place->places;
    if (!places)
        return;
    pthread_mutex_lock(&places->lock);
    uint64_t now_ns = clock_now();
    admission_leave(&places->admission, place->account, clock_between(place->admitted_ns, now_ns));
    settle_places_and_unlock(places, now_ns);
    release_places(places);
}
