/* What tells one request from another in the cache, apart from Vary. Nothing here parks. */
#pragma once

#include "server/request/exchange.h"
#include "server/request/route_builder.h"

/* What a route's keys are made of. */
struct cache_key_rules {
    const struct route_config *route;
    /* For each share of a split, or else one: it stands for the settings that decide who answers
     * and what they are told, so entries survive a reload that changes only others. */
    const uint64_t *fingerprints;
    ARRAY_OF(const struct variable *) variables; /* that the route tells the upstream */
};

struct cache_key_rules cache_key_rules_build(struct route_builder *builder);

/* In the exchange's arena. Returns 0 or -ENOMEM. */
MUST_CHECK int cache_key_make(const struct cache_key_rules *rules, struct exchange *exchange,
                              size_t share, struct slice *key);

/* The URL that purges go by, as "https://example.com/a?b": the host in lower case, and without the
 * scheme's own port. Its data is NULL when memory is out. */
struct slice cache_public_url(struct arena *arena, bool secure, struct slice authority,
                              struct slice target);

/* The same for a target of the exchange's host. With a `key`, many queries may share an entry, so a
 * # stands for them all. */
struct slice cache_url_of(const struct exchange *exchange, struct slice target);
