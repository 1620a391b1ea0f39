#include "server/upstream/balancer.h"

#include "base/log.h"
#include "base/thread.h"
#include "config/value/units.h"
#include "server/proxy/hash_key.h"
#include "server/upstream/balance.h"

struct choice {
    struct ballot ballot;
    const struct lineup *lineup;
    const struct pick *pick;
};

static bool was_tried(const struct ballot *ballot, size_t index)
{
    const struct choice *choice = CONTAINER_OF(ballot, struct choice, ballot);
    return pick_avoids(choice->pick, choice->lineup->servers[index]);
}

static long count_requests(const struct ballot *ballot, size_t index)
{
    const struct choice *choice = CONTAINER_OF(ballot, struct choice, ballot);
    return upstream_server_count_requests(choice->lineup->servers[index]);
}

static size_t apply_policy(const struct upstream *upstream, const struct choice *choice)
{
    const struct upstream_config *config = upstream->config;
    const struct ballot *ballot = &choice->ballot;
    if (config->hash.enabled) {
        struct slice key = hash_key_of(&config->hash, choice->pick->exchange);
        if (key.size > 0)
            return balance_hash(ballot, balance_digest(key));
    }
    if (trial_is_open(&upstream->trial, ballot->now_ns))
        return balance_hash(ballot, random_next(thread_random()));
    return config->balance == BALANCE_ROUND_ROBIN
               ? balance_round_robin(ballot, lineup_own_credits(choice->lineup))
               : balance_least_requests(ballot, thread_random());
}

struct upstream_server *choice_make(const struct upstream *upstream, const struct lineup *lineup,
                                    const struct pick *pick)
{
    struct ballot ballot = {.nominees = lineup->nominees,
                            .count = lineup->count,
                            .now_ns = fiber_now(),
                            .slow_start_ns = upstream->config->slow_start_ns,
                            .was_tried = was_tried,
                            .count_requests = count_requests};
    do {
        size_t index = apply_policy(upstream, &(struct choice){ballot, lineup, pick});
        if (LIKELY(index < lineup->count))
            return lineup->servers[index];
    } while (balance_is_possible(&ballot));
    return NULL;
}

static void announce_ejection(struct upstream_server *server, enum server_verdict verdict)
{
    uint64_t duration_ns = clock_between(fiber_now(), server->standing.ejected_until_ns);
    log_warning("upstream %s, server %s: ejected for %s: %s", server->upstream->name,
                server->name.text, duration_format(duration_ns).text,
                verdict == SERVER_FAILED ? "It keeps failing requests"
                                         : "It keeps answering 5xx where the others do not");
    metric_add(server->ejections, 1);
}

void choice_learn(struct upstream *upstream, const struct lineup *lineup,
                  struct upstream_server *server, enum server_verdict verdict)
{
    const struct upstream_config *config = upstream->config;
    /* With a hash it is the client that chooses the server, so no trial would be fair. */
    if (!config->ejects || (verdict == SERVER_ERRED && config->hash.enabled))
        return;
    struct hearing hearing = {&config->ejection, &upstream->trial, lineup->nominees, lineup->count,
                              fiber_now()};
    enum ruling ruling = ejection_judge(&hearing, &server->standing, verdict);
    if (LIKELY(ruling == RULING_NONE))
        return;
    if (ruling == RULING_EJECTED)
        announce_ejection(server, verdict);
    else
        log_info("upstream %s, server %s: working again", config->name, server->name.text);
}
