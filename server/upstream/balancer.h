/* Applies an upstream's policies, balance.h and ejection.h, to its servers. Nothing here parks. */
#pragma once

#include "server/upstream/upstream.h"

/* NULL if every server is unhealthy. */
struct upstream_server *balancer_select(const struct upstream *upstream,
                                        const struct server_snapshot *snapshot,
                                        const struct balance_context *context);

/* Takes in how an attempt went, while its lease lasts. */
void balancer_report(struct upstream *upstream, const struct server_snapshot *snapshot,
                     struct upstream_server *server, enum server_outcome outcome);
