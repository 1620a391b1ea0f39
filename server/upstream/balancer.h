/* Chooses an upstream's server for each attempt (balance.h), and ejects the servers that keep
 * failing (outlier.h). Any worker may call it, and nothing here parks. */
#pragma once

#include "server/upstream/balance_context.h"
#include "server/upstream/outlier.h"
#include "server/upstream/server_set.h"

/* Set `config`, and leave the rest as zeroes. */
struct balancer {
    const struct upstream_config *config;
    struct outlier_probe probe;
};

/* NULL if every server is unhealthy or draining. */
struct upstream_server *balancer_select(const struct balancer *balancer,
                                        const struct server_snapshot *snapshot,
                                        const struct balance_context *context);

/* Records how an attempt went. The attempt must still have its lease on the server. */
void balancer_report(struct balancer *balancer, const struct server_snapshot *snapshot,
                     struct upstream_server *server, enum server_outcome outcome);
