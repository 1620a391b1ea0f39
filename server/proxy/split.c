#include "server/proxy/split.h"

#include "base/thread.h"
#include "server/request/route.h"
#include "server/upstream/balance.h"
#include "server/variable/variable.h"

#include <math.h>

/* Random for a request that has no key. */
static uint64_t digest_of(struct exchange *exchange)
{
    const struct text_template *by = &exchange->route->config->sticky.by;
    struct slice key;
    return by->parts.count > 0 && text_template_render_key(by, exchange, &key) == 0 && key.size > 0
               ? balance_digest(key)
               : random_next(thread_random());
}

/* Rendezvous hashing, as in balance.c. A share's time depends on no other share, so a change to one
 * weight moves clients only to that upstream, or only away from it. */
static double draw_time(const struct share_config *share, uint64_t digest)
{
    struct random random = {digest ^ balance_digest(slice_of(share->upstream))};
    return -log(1 - random_fraction(&random)) / (double)share->weight;
}

size_t split_choose(struct upstream *const *upstreams, struct exchange *exchange)
{
    const struct route_config *config = exchange->route->config;
    uint64_t digest = digest_of(exchange);
    struct rank {
        size_t share;
        bool can_serve;
        double time;
    } best = {.time = INFINITY};
    for (size_t i = 0; i < config->split.count; i++) {
        const struct share_config *share = &config->split.items[i];
        if (share->weight == 0)
            continue;
        struct rank rank = {i, upstream_can_serve(upstreams[share->upstream_index]),
                            draw_time(share, digest)};
        if (rank.can_serve != best.can_serve ? rank.can_serve : rank.time < best.time)
            best = rank;
    }
    return best.share;
}
