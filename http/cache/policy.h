/* What a shared cache may store, and when it may use it (RFC 9111, RFC 5861). All of it is pure:
 * the caller supplies the time. */
#pragma once

#include "http/cache/directives.h"
#include "http/message.h"

/* What a response alone does not tell. */
struct cache_context {
    uint64_t sent_ns, received_ns;  /* of the request and the response, on the monotonic clock */
    uint64_t received_wall_ns;      /* since 1970 */
    uint64_t ttl_ns;                /* for a response that states no freshness; 0 for none */
    bool is_authorized;             /* the request said who it was from */
    bool replaces_always_validated; /* as the freshness of the response before it says */
};

/* All that later requests need to know of a response's directives. */
struct freshness {
    int64_t born_ns; /* when its age was 0, on the monotonic clock */
    int64_t lifetime_ns;
    int64_t while_revalidate_ns, if_error_ns; /* how long past that it may be used */
    bool states_if_error;
    bool forbids_stale;          /* but for those two times */
    bool is_for_authorized;      /* RFC 9111 3.5 */
    bool is_always_validated;    /* it was not fresh even when it was sent */
    bool stays_always_validated; /* nor was the one before, so the next will hardly be */
};

/* Whether the response to a GET may be stored, and is of any use then. If so, fills in
 * `freshness`. Vary is for vary.h to judge. */
MUST_CHECK bool cache_policy_admits(const struct http_head *response,
                                    const struct cache_context *context,
                                    struct freshness *freshness);

int64_t freshness_age_ns(const struct freshness *freshness, uint64_t now_ns);

/* Negative once it is stale. */
int64_t freshness_left_ns(const struct freshness *freshness, uint64_t now_ns);

enum cache_use {
    USE_AS_IT_IS,
    USE_AND_REVALIDATE, /* stale-while-revalidate */
    USE_IF_VALIDATED,
};

enum cache_use cache_policy_use(const struct freshness *freshness,
                                const struct cache_directives *request, uint64_t now_ns);

/* Whether the response may stand in for an error. `fallback_ns` is the stale-if-error of a response
 * that states none. */
bool cache_policy_covers_error(const struct freshness *freshness,
                               const struct cache_directives *request, uint64_t fallback_ns,
                               uint64_t now_ns);

/* As stale-if-error means it. */
static inline bool cache_status_is_error(unsigned status)
{
    return status == 500 || (status >= 502 && status <= 504);
}
