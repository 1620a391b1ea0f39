/* One request's way through the cache: what the handler's parts share. */
#pragma once

#include "http/cache/stored_head.h"
#include "server/cache/fill.h"
#include "server/cache/key.h"
#include "server/proxy/proxy.h"

struct cached_route {
    struct handler handler;
    const struct handler *proxy;
    const struct cache_config *config;
    struct cache_store *store;
    struct supervisor *const *fetches;
    struct cache_key_rules key_rules;
    struct metric *outcomes;
};

struct cache_request {
    const struct cached_route *route;
    struct exchange *exchange;
    struct proxy_choice choice;
    struct cache_query query;
    struct cache_directives directives;
    bool is_authorized;
    bool has_waited; /* for another request's fetch */
    bool is_counted;
    const char *reason; /* for going upstream, as the `fwd` of Cache-Status names it */
};

/* What Cache-Status and the metrics say of an answer. */
struct cache_report {
    enum cache_outcome outcome;
    bool is_hit;                       /* the request did not wait for the upstream */
    unsigned upstream_status;          /* 0 for none */
    bool is_stored;                    /* by this request */
    const struct freshness *freshness; /* of a response from the store; else NULL */
};

/* Adds weft's member of Cache-Status (RFC 9211), and counts the request. Returns 0 or -ENOMEM. */
MUST_CHECK int cache_request_report(struct cache_request *request, struct cache_report report,
                                    struct http_fields *fields);

/* The entry for a response to `asked`, in `arena`. Returns 0, -ENOMEM, or -ENOTSUP if the response
 * may not be stored. */
MUST_CHECK int cache_entry_make(const struct http_head *response, const struct http_fields *asked,
                                struct cache_context context, struct arena *arena,
                                struct cache_entry *entry);

static inline const struct freshness *cache_freshness_of(const struct cache_reader *reader)
{
    return stored_head_freshness(reader->entry->head);
}
