/* A request that weft makes for itself, and whose response it reads whole. */
#pragma once

#include "server/overload/concurrency_limit.h"
#include "server/upstream/upstream.h"

struct fetch {
    /* For upstream_fetch, an idempotent one. With no authority, the server's is sent. */
    struct http_head request;
    struct arena *arena; /* for the response's head */
    uint64_t until_ns;
    size_t body_limit;
    struct slice request_body;
    struct slice hash_key, proxy_header; /* for an upstream that needs them */
    struct applicant applicant;          /* for its queue */

    struct http_head response;
    struct text body;
    const char *cause; /* of a failure: a static string */
};

/* Declares a fetch with these members, and releases it at the end of the block. */
#define FETCH(name, ...) AT_EXIT(fetch_release) struct fetch name = {__VA_ARGS__}
void fetch_release(struct fetch *fetch);

/* Both park, and return 0 for a whole response of any status. They give -ETIME past `until_ns`,
 * and -EMSGSIZE past `body_limit`. */

/* Uses the upstream's pool, balancing and concurrency limit, and counts towards its servers'
 * health. It sends the request again if a connection was stale or a server cannot be reached. */
MUST_CHECK int upstream_fetch(struct upstream *upstream, struct fetch *fetch);

/* On a connection of its own, to the URL's server. `tls` is NULL for http. */
MUST_CHECK int url_fetch(const struct url *url, struct tls_context *tls,
                         const struct dns_config *dns, struct fetch *fetch);
