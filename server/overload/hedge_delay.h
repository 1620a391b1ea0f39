/* How long a route's requests wait before they are sent a second time. */
#pragma once

#include "config/route/resilience.h"

struct hedge;

/* For a fiber. NULL if hedging is off. `config` must outlive it. */
struct hedge *hedge_create(const struct hedge_config *config);
void hedge_destroy(struct hedge *hedge);

/* NEVER while a percentile is not known yet. */
uint64_t hedge_delay(const struct hedge *hedge);

/* Takes the time that a request has waited for its response's head. */
void hedge_observe(struct hedge *hedge, uint64_t duration_ns);
