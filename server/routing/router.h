/* Which route a request belongs to: the first whose conditions all hold. Nothing here parks, and
 * any thread may ask. */
#pragma once

#include "server/routing/conditions.h"
#include "server/routing/route_index.h"

struct router {
    const struct route_config *routes;
    size_t count;
    bool first_takes_all; /* so there is no need to ask */
    bool reads_paths;
    struct route_index index;
};

struct route_choice {
    size_t route;            /* the router's count if none matches */
    unsigned interpretation; /* of the path, in which it matched; see base/strings/url_path.h */
    const char *cause;       /* of a refusal; static */
};

/* The router lives in `arena`, and points into `config`. */
void router_init(struct router *router, const struct server_config *config, struct arena *arena);

/* Gives -ERROR_MALFORMED if it cannot be told where the request belongs, or -ENOMEM. */
MUST_CHECK int router_choose(const struct router *router, const struct route_query *query,
                             struct route_choice *choice);

/* Why the route with that index was not the `choice` for the query. Returns 0 or -ENOMEM. */
MUST_CHECK int router_explain(const struct router *router, const struct route_query *query,
                              const struct route_choice *choice, size_t route,
                              struct mismatch *mismatch);
