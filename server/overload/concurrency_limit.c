#include "server/overload/concurrency_limit.h"

#include "base/memory.h"
#include "metrics/metric.h"
#include "sched/scope.h"

#include <math.h>
#include <pthread.h>

struct gate {
    const struct upstream_config *config;
    const atomic_bool *retired;
    struct observed_gauge limit, in_flight, queued;
    struct metric *shed, *wait;
    CACHE_ALIGNED pthread_mutex_t lock;
    struct admission admission;
};

bool gate_is_adaptive(const struct gate *gate)
{
    return gate->config->concurrency == CONCURRENCY_AUTO;
}

static double read_locked(struct gate *gate, const unsigned *count)
{
    pthread_mutex_lock(&gate->lock);
    double value = *count == NO_LIMIT ? INFINITY : (double)*count;
    pthread_mutex_unlock(&gate->lock);
    return *gate->retired ? NAN : value;
}

static double read_limit(struct observed_gauge *gauge)
{
    struct gate *gate = CONTAINER_OF(gauge, struct gate, limit);
    return read_locked(gate, &gate->admission.limit);
}

static double read_in_flight(struct observed_gauge *gauge)
{
    struct gate *gate = CONTAINER_OF(gauge, struct gate, in_flight);
    return read_locked(gate, &gate->admission.in_flight);
}

static double read_queued(struct observed_gauge *gauge)
{
    struct gate *gate = CONTAINER_OF(gauge, struct gate, queued);
    return read_locked(gate, &gate->admission.queued);
}

struct gate *gate_create(const struct upstream_config *config, const atomic_bool *retired)
{
    if (config->concurrency == 0)
        return NULL;
    struct gate *gate = must(memory_exclusive(sizeof *gate));
    *gate = (struct gate){
        .config = config,
        .retired = retired,
        .shed = METRIC_OPEN(METRIC_UPSTREAM_SHED, config->name),
        .wait = METRIC_OPEN(METRIC_STAGE_DURATION, "queue", config->name),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    admission_init(&gate->admission, gate_is_adaptive(gate) ? 0 : (unsigned)config->concurrency,
                   (unsigned)config->queue.size);
    observed_gauge_open(&gate->limit, METRIC_UPSTREAM_LIMIT, &config->name, read_limit);
    observed_gauge_open(&gate->in_flight, METRIC_UPSTREAM_ADMITTED, &config->name, read_in_flight);
    observed_gauge_open(&gate->queued, METRIC_UPSTREAM_QUEUED, &config->name, read_queued);
    return gate;
}

void gate_destroy(struct gate *gate)
{
    if (!gate)
        return;
    observed_gauge_close(&gate->limit);
    observed_gauge_close(&gate->in_flight);
    observed_gauge_close(&gate->queued);
    metric_close(gate->shed);
    metric_close(gate->wait);
    free(gate);
}

/* Workers' own clocks lag by different amounts, so the time is read under the lock. */
static uint64_t lock(struct gate *gate)
{
    pthread_mutex_lock(&gate->lock);
    return clock_now();
}

static void settle_and_unlock(struct gate *gate, uint64_t now_ns)
{
    for (struct applicant *next; (next = admission_next(&gate->admission, now_ns));)
        latch_open(&CONTAINER_OF(next, struct pass, applicant)->decided);
    pthread_mutex_unlock(&gate->lock);
}

/* Called with the lock. */
static void issue(struct gate *gate, struct pass *pass)
{
    pass->gate = gate;
    pass->holds_place = pass->owes_report = true;
    pass->expires_ns = clock_after(pass->applicant.admitted_ns, admission_tenure(&gate->admission));
}

static void begin(struct pass *pass)
{
    pass->gate = NULL;
    pass->expires_ns = NEVER;
}

static bool try_now(struct gate *gate, struct pass *pass, uint64_t now_ns)
{
    pass->applicant = (struct applicant){.deadline_ns = scope_current()->deadline_ns};
    bool admitted = admission_try(&gate->admission, &pass->applicant, now_ns);
    if (admitted)
        issue(gate, pass);
    return admitted;
}

bool gate_try(struct gate *gate, struct pass *pass)
{
    begin(pass);
    if (!gate)
        return true;
    uint64_t now_ns = lock(gate);
    bool admitted = try_now(gate, pass, now_ns);
    settle_and_unlock(gate, now_ns);
    return admitted;
}

/* Called with the lock, which it lets go of. */
static int wait_in_line(struct gate *gate, struct pass *pass, uint64_t now_ns)
{
    struct applicant *applicant = &pass->applicant;
    latch_init(&pass->decided);
    admission_enqueue(&gate->admission, applicant, now_ns);
    uint64_t until_ns =
        MIN(applicant->give_up_ns, clock_after(now_ns, gate->config->queue.timeout_ns));
    settle_and_unlock(gate, now_ns);

    int result = latch_wait(&pass->decided, "queue", until_ns);

    now_ns = lock(gate);
    if (applicant->state == APPLICANT_WAITING)
        admission_withdraw(&gate->admission, applicant, now_ns);
    else if (applicant->state == APPLICANT_ADMITTED)
        issue(gate, pass);
    settle_and_unlock(gate, now_ns);

    if (pass->gate || result == -ECANCELED)
        return pass->gate ? 0 : result;
    metric_add(gate->shed, 1);
    return result == 0 && now_ns < until_ns ? -EBUSY : -ETIME;
}

int gate_enter(struct gate *gate, struct pass *pass)
{
    begin(pass);
    if (LIKELY(!gate))
        return 0;
    uint64_t began_ns = fiber_now(), now_ns = lock(gate);
    int result = 0;
    if (try_now(gate, pass, now_ns))
        settle_and_unlock(gate, now_ns);
    else
        result = wait_in_line(gate, pass, now_ns);
    metric_observe(gate->wait, clock_between(began_ns, fiber_now()));
    return result;
}

static void leave(struct pass *pass)
{
    if (pass->holds_place)
        admission_leave(&pass->gate->admission);
    pass->holds_place = false;
    pass->expires_ns = NEVER;
}

void gate_report(struct pass *pass, enum outcome_kind outcome)
{
    if (LIKELY(!pass->gate) || !pass->owes_report)
        return;
    uint64_t now_ns = lock(pass->gate);
    pass->owes_report = false;
    admission_report(&pass->gate->admission, &pass->applicant, outcome, now_ns);
    if (gate_is_adaptive(pass->gate))
        leave(pass);
    settle_and_unlock(pass->gate, now_ns);
}

void gate_leave(struct pass *pass)
{
    if (LIKELY(!pass->gate) || !pass->holds_place)
        return;
    uint64_t now_ns = lock(pass->gate);
    leave(pass);
    settle_and_unlock(pass->gate, now_ns);
}
