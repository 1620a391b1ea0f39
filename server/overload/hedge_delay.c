#include "server/overload/hedge_delay.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"
#include "sched/runtime.h"
#include "server/overload/percentile.h"

struct hedge {
    const struct hedge_config *config;
    struct {
        CACHE_ALIGNED struct percentile percentile;
    } workers[];
};

struct hedge *hedge_create(const struct hedge_config *config)
{
    if (config->delay_ns == 0 && config->quantile == 0)
        return NULL;
    unsigned count = config->delay_ns ? 0 : runtime_workers();
    struct hedge *hedge = must(memory_exclusive(sizeof *hedge + count * sizeof hedge->workers[0]));
    hedge->config = config;
    return hedge;
}

void hedge_destroy(struct hedge *hedge)
{
    free(hedge);
}

uint64_t hedge_delay(const struct hedge *hedge)
{
    if (hedge->config->delay_ns)
        return hedge->config->delay_ns;
    uint64_t observed_ns = hedge->workers[thread_index()].percentile.value_ns;
    return observed_ns ? observed_ns : NEVER;
}

void hedge_observe(struct hedge *hedge, uint64_t duration_ns)
{
    if (!hedge->config->delay_ns)
        percentile_add(&hedge->workers[thread_index()].percentile, hedge->config->quantile,
                       duration_ns);
}
