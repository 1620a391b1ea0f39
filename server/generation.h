/* One configuration, made ready to serve: its certificates, upstreams and routes. Workers only read
 * it. Requests refer to it, and are not its children. */
#pragma once

#include "server/route.h"
#include "server/router.h"
#include "server/upstream.h"

struct generation {
    struct server_config *config;
    struct tls_context **listener_tls; /* for each listener; NULL for cleartext */
    struct upstream *upstreams;
    struct route *routes; /* NULL until it is started */
    struct route unmatched;
    struct router router;
};

/* Does all that can fail, without the network or the runtime. Takes over `config`, which may be
 * NULL. Returns NULL if that is, or after adding to `mistakes`. */
struct generation *generation_prepare(struct server_config *config, struct mistakes *mistakes);

/* For a fiber. Work in the background runs under `upkeep`. */
void generation_start(struct generation *generation, struct supervisor *upkeep);

/* For a fiber, when no request is left and `upkeep` has ended. */
void generation_stop(struct generation *generation);

void generation_free(struct generation *generation);

/* The first route that matches, or else `unmatched`. If that cannot be told, the exchange has
 * failed too. */
struct route *generation_route(struct generation *generation, struct exchange *exchange);
