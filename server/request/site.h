/* The routes that a listener's requests are served by: those of one generation of the
 * configuration, or the admin port's. Workers only read it, but for their own counts. */
#pragma once

#include "base/ip.h"
#include "base/thread.h"

#include <stdatomic.h>

struct exchange;

/* The requests that began on a worker, less those that ended there. */
struct request_count {
    CACHE_ALIGNED _Atomic int64_t value;
};

struct site {
    /* Never NULL. If the route cannot be told, it fails the exchange and gives `unmatched`. */
    struct route *(*find_route)(const struct site *site, struct exchange *exchange);
    struct route *unmatched; /* also for requests that cannot be read */
    struct tcp_site *tcp;    /* for the listeners that relay TCP; NULL on the admin port */
    ARRAY_OF(const struct ip_range) trusted_proxies;
    struct request_count
        *requests; /* for each worker; NULL for a site that outlives its requests */
};

static inline bool site_trusts(const struct site *site, const struct ip *peer)
{
    return site->trusted_proxies.count > 0 &&
           ip_ranges_have(site->trusted_proxies.items, site->trusted_proxies.count, peer);
}

/* A request keeps the site alive: it adds 1 before the park that follows its finding the site, and
 * later -1, on any worker. */
static inline void site_count_request(const struct site *site, int change)
{
    if (!site->requests)
        return;
    _Atomic int64_t *count = &site->requests[thread_index()].value;
    atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + change,
                          memory_order_release);
}
