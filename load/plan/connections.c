#include "load/plan/plan_internal.h"

#include "base/thread.h"
#include "sched/primitives/cpus.h"

#include <sys/resource.h>

enum {
    USUAL_CONNECTIONS = 10,
    MOST_CONNECTIONS_UNASKED = 10000,
    USUAL_STREAMS = 100, /* RFC 9113 6.5.2 advises servers to allow no fewer */
    SPARE_DESCRIPTORS = 16,
    DESCRIPTORS_A_WORKER = 2,
};

/* The runtime raises the soft limit to the hard one. */
static unsigned affordable_connections(unsigned workers)
{
    struct rlimit limit;
    rlim_t reserved = SPARE_DESCRIPTORS + (rlim_t)DESCRIPTORS_A_WORKER * workers;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return MOST_CONNECTIONS_UNASKED;
    return limit.rlim_max > reserved ? MIN(limit.rlim_max - reserved, MOST_CONNECTIONS_UNASKED) : 1;
}

static void plan_depth(struct workload *workload, const struct workload_config *config)
{
    bool as_needed = workload_is_multiplexed(workload) && !config->streams && config->keeps_alive;
    for (size_t i = 0; i < workload->phases.count; i++)
        as_needed &= phase_is_paced(&workload->phases.items[i]) &&
                     !config->phases.items[i].concurrency && !config->phases.items[i].users;
    workload->streams_as_needed = as_needed;
    workload->depth =
        as_needed ? USUAL_STREAMS : (unsigned)(config->streams ?: config->pipeline ?: 1);
}

static unsigned connections_for(const struct workload *workload, uint64_t concurrency)
{
    return (unsigned)((concurrency + workload->depth - 1) / workload->depth);
}

/* Shards get whole connections, and the first get the odd ones. */
static uint64_t concurrency_before(const struct workload *workload, uint64_t total, unsigned shard)
{
    uint64_t connections = connections_for(workload, total);
    uint64_t before = connections / workload->shard_count * shard +
                      MIN(connections % workload->shard_count, shard);
    return MIN(before * workload->depth, total);
}

static int split_among_shards(const struct workload *workload, struct phase *phase, uint64_t total,
                              struct problem *problem)
{
    unsigned connections = connections_for(workload, total);
    if (connections < workload->shard_count)
        return problem_set(problem, -EINVAL,
                           "--shard: the phase %s has fewer connections (%u) than there are "
                           "shards (%u)",
                           phase->name, connections, workload->shard_count);
    phase->concurrency = (unsigned)(concurrency_before(workload, total, workload->shard + 1) -
                                    concurrency_before(workload, total, workload->shard));
    return 0;
}

static int split_users(const struct workload *workload, struct phase *phase,
                       struct problem *problem)
{
    if (phase->users < workload->shard_count)
        return problem_set(problem, -EINVAL,
                           "--shard: the phase %s has fewer users (%u) than there are shards (%u)",
                           phase->name, phase->users, workload->shard_count);
    phase->concurrency = share_in_turn(phase->users, workload->shard, workload->shard_count);
    return 0;
}

static int plan_concurrency(struct load_plan *plan, size_t index, struct problem *problem)
{
    const struct workload *workload = &plan->workload;
    struct phase *phase = &workload->phases.items[index];
    if (phase->users > 0)
        return split_users(workload, phase, problem);
    uint64_t asked = plan->config.phases.items[index].concurrency;
    bool is_search = workload->finds_max && phase == workload_last_phase(workload);
    phase->elastic =
        phase_is_paced(phase) && (!asked || (is_search && !plan->options->connections));
    if (phase->elastic && !asked) {
        unsigned enough = MAX(MOST_CONNECTIONS_UNASKED / workload->depth, workload->workers);
        unsigned affordable = affordable_connections(workload->workers);
        phase->concurrency = MIN(affordable, enough) * workload->depth;
    } else {
        uint64_t usual = MAX((unsigned)USUAL_CONNECTIONS, workload->shard_count);
        TRY(split_among_shards(workload, phase, asked ?: usual * workload->depth, problem));
    }
    if (phase->cycles < connections_for(workload, phase->concurrency))
        phase->concurrency = (unsigned)phase->cycles * workload->depth;
    return 0;
}

int plan_connections(struct load_plan *plan, struct problem *problem)
{
    struct workload *workload = &plan->workload;
    unsigned workers = plan->options->workers ?: cpus_available(), most_connections = 1;
    workload->workers = MIN(workers, MAX_WORKERS);
    plan_depth(workload, &plan->config);
    for (size_t i = 0; i < workload->phases.count; i++) {
        TRY(plan_concurrency(plan, i, problem));
        unsigned connections = connections_for(workload, workload->phases.items[i].concurrency);
        most_connections = MAX(most_connections, connections);
    }
    /* Through the admin port, more connections may be asked for later. */
    if (!workload->admin)
        workload->workers = MIN(workload->workers, most_connections);
    return 0;
}
