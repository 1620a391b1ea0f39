/* A route's rate limit, which all workers share. Nothing here parks. */
#pragma once

#include "config/route/rate_limit.h"

struct exchange;

/* NULL if `config` sets no limit. `config` must outlive it. */
struct rate_limit *rate_limit_create(const struct rate_limit_config *config);

/* Takes NULL too. */
void rate_limit_destroy(struct rate_limit *limit);

/* Counts the request, and fails the exchange if it is over the limit. */
void rate_limit_apply(struct rate_limit *limit, struct exchange *exchange);
