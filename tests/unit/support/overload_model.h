/* A simulation of clients, admission and an upstream, for testing the adaptive limit. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum spread { STEADY, JITTERY, EXPONENTIAL, MIXED, LONG_TAILED, TWO_KINDS };

/* A stretch of time in which nothing changes. Times are in seconds. */
struct era {
    double length, settling; /* only what comes after the settling is counted */
    unsigned slots;
    double service; /* the mean */
    double load;    /* as a share of capacity */

    /* Results. */
    double goodput;          /* answers in time, as a share of capacity */
    double upstream_latency; /* their mean */
    unsigned offered, shed, late;
};

struct model {
    uint64_t seed;
    enum spread spread;
    double patience; /* clients leave after this long */
    bool tells;      /* they send it as a deadline */
    bool notices;    /* the upstream drops the work of a client that left */
    bool poisson;
    unsigned fixed_limit;
};

void model_run(const struct model *model, struct era *eras, unsigned count);
