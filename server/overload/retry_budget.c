#include "server/overload/retry_budget.h"

#include "base/clock.h"
#include "base/memory.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>

#define SHARE 0.2
#define ALLOWANCE_A_SECOND 10.0

/* Unspent budget decays, or a long quiet period would pay for a retry storm. */
#define MEMORY_S 10.0

struct retry_budget {
    pthread_mutex_t lock;
    uint64_t settled_ns, settled_requests;
    double savings, allowance;
    unsigned workers;
    struct {
        CACHE_ALIGNED _Atomic uint64_t requests;
    } earners[];
};

struct retry_budget *retry_budget_create(unsigned workers, uint64_t now_ns)
{
    struct retry_budget *budget =
        must(memory_exclusive(sizeof *budget + workers * sizeof budget->earners[0]));
    *budget = (struct retry_budget){.lock = PTHREAD_MUTEX_INITIALIZER,
                                    .settled_ns = now_ns,
                                    .allowance = ALLOWANCE_A_SECOND,
                                    .workers = workers};
    return budget;
}

void retry_budget_destroy(struct retry_budget *budget)
{
    free(budget);
}

void retry_budget_earn(struct retry_budget *budget, unsigned worker_index)
{
    _Atomic uint64_t *requests = &budget->earners[worker_index].requests;
    atomic_store_explicit(requests, atomic_load_explicit(requests, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

/* The requests since the last time are taken to have come evenly. */
static void settle(struct retry_budget *budget, uint64_t now_ns)
{
    uint64_t requests = 0;
    for (unsigned i = 0; i < budget->workers; i++)
        requests += atomic_load_explicit(&budget->earners[i].requests, memory_order_relaxed);
    double elapsed_s = (double)clock_between(budget->settled_ns, now_ns) / SECOND;
    double age = elapsed_s / MEMORY_S, kept_of_new = age > 0 ? -expm1(-age) / age : 1;

    budget->savings = budget->savings * exp(-age) +
                      SHARE * (double)(requests - budget->settled_requests) * kept_of_new;
    budget->allowance =
        fmin(ALLOWANCE_A_SECOND, budget->allowance + ALLOWANCE_A_SECOND * elapsed_s);
    budget->settled_requests = requests;
    budget->settled_ns = MAX(budget->settled_ns, now_ns);
}

bool retry_budget_spend(struct retry_budget *budget, uint64_t now_ns)
{
    pthread_mutex_lock(&budget->lock);
    settle(budget, now_ns);
    double *purse = budget->allowance >= 1 ? &budget->allowance : &budget->savings;
    bool affordable = *purse >= 1;
    *purse -= affordable;
    pthread_mutex_unlock(&budget->lock);
    return affordable;
}
