/* Applies an upstream's policies, balance.h and ejection.h, to its servers. Nothing here parks. */
#pragma once

#include "server/upstream/upstream.h"

/* NULL if every server is unhealthy. */
struct upstream_server *choice_make(const struct upstream *upstream, const struct lineup *lineup,
                                    const struct pick *pick);

/* Takes in how an attempt went, while its lease lasts. */
void choice_learn(struct upstream *upstream, const struct lineup *lineup,
                  struct upstream_server *server, enum server_verdict verdict);
