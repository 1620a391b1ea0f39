#include "server/upstream/balancer.h"

#include "base/log.h"
#include "base/thread.h"
#include "config/value/units.h"
#include "server/upstream/balance.h"

struct selection {
    struct balance_input input;
    const struct server_snapshot *snapshot;
    const struct balance_context *context;
};

static bool was_tried(const struct balance_input *input, size_t index)
{
    const struct selection *selection = CONTAINER_OF(input, struct selection, input);
    return balance_context_avoids(selection->context, selection->snapshot->servers[index]);
}

static long count_requests(const struct balance_input *input, size_t index)
{
    const struct selection *selection = CONTAINER_OF(input, struct selection, input);
    return upstream_server_count_requests(selection->snapshot->servers[index]);
}

static size_t apply_policy(const struct balancer *balancer, const struct selection *selection)
{
    const struct upstream_config *config = balancer->config;
    const struct balance_input *input = &selection->input;
    if (selection->context->hash_key.size > 0)
        return balance_hash(input, balance_digest(selection->context->hash_key));
    if (outlier_probe_is_open(&balancer->probe, input->now_ns))
        return balance_hash(input, random_next(thread_random()));
    return config->balance == BALANCE_ROUND_ROBIN
               ? balance_round_robin(input, server_snapshot_own_credits(selection->snapshot))
               : balance_least_requests(input, thread_random());
}

struct upstream_server *balancer_select(const struct balancer *balancer,
                                        const struct server_snapshot *snapshot,
                                        const struct balance_context *context)
{
    struct balance_input input = {.candidates = snapshot->candidates,
                                  .count = snapshot->count,
                                  .now_ns = fiber_now(),
                                  .slow_start_ns = balancer->config->slow_start_ns,
                                  .was_tried = was_tried,
                                  .count_requests = count_requests};
    do {
        size_t index = apply_policy(balancer, &(struct selection){input, snapshot, context});
        if (LIKELY(index < snapshot->count))
            return snapshot->servers[index];
    } while (balance_is_possible(&input));
    return NULL;
}

static void announce_ejection(struct upstream_server *server, enum server_outcome outcome)
{
    uint64_t duration_ns = clock_between(fiber_now(), server->health.ejected_until_ns);
    log_warning("upstream %s, server %s: ejected for %s: %s", server->upstream->name,
                server->name.text, duration_format(duration_ns).text,
                outcome == SERVER_GATEWAY_ERROR ? "It keeps failing requests"
                                                : "It keeps answering 5xx where the others do not");
    metric_add(server->ejections, 1);
}

void balancer_report(struct balancer *balancer, const struct server_snapshot *snapshot,
                     struct upstream_server *server, enum server_outcome outcome)
{
    const struct upstream_config *config = balancer->config;
    /* With a hash the client chooses the server, so comparing error rates would not be fair. */
    if (!config->ejects || (outcome == SERVER_HTTP_5XX && config->hash.enabled))
        return;
    struct outlier_input input = {&config->ejection, &balancer->probe, snapshot->candidates,
                                  snapshot->count, fiber_now()};
    enum outlier_action action = outlier_observe(&input, &server->health, outcome);
    if (LIKELY(action == OUTLIER_NONE))
        return;
    if (action == OUTLIER_EJECTED)
        announce_ejection(server, outcome);
    else
        log_info("upstream %s, server %s: working again", config->name, server->name.text);
}
