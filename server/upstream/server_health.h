/* One server's health and ejection state. Every worker reads it, and it is written only when the
 * server fails or recovers. Zeroes are a server that has always been available. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct server_health {
    atomic_bool unhealthy;             /* by its checks */
    atomic_bool awaits_check;          /* it is unhealthy only because it has had none */
    atomic_bool draining;              /* its handle sets this, so it is not copied */
    atomic_uint contrary_checks;       /* in a row, that disagreed with `unhealthy` */
    _Atomic uint64_t arrived_ns;       /* when it was added, or last became healthy */
    _Atomic uint64_t ejected_until_ns; /* of its last ejection */

    /* For outlier.c alone. */
    _Atomic uint64_t failures;      /* a bit for each of its last attempts, the latest lowest */
    _Atomic uint64_t good_since_ns; /* its first success after the last ejection, or 0 */
    atomic_uint errors;             /* in a row */
    atomic_uint ejections;          /* those that still count against it */
};

static inline void server_health_copy(struct server_health *to, const struct server_health *from)
{
    to->unhealthy = from->unhealthy;
    to->awaits_check = from->awaits_check;
    to->contrary_checks = from->contrary_checks;
    to->arrived_ns = from->arrived_ns;
    to->ejected_until_ns = from->ejected_until_ns;
    to->failures = from->failures;
    to->good_since_ns = from->good_since_ns;
    to->errors = from->errors;
    to->ejections = from->ejections;
}

static inline bool server_is_ejected(const struct server_health *health, uint64_t now_ns)
{
    return now_ns < health->ejected_until_ns;
}

/* Unlike an ejected server, it gets no request even when there is no other. */
static inline bool server_is_out(const struct server_health *health)
{
    return health->unhealthy || health->draining;
}

static inline bool server_is_available(const struct server_health *health, uint64_t now_ns)
{
    return !health->unhealthy && !server_is_ejected(health, now_ns);
}

/* A server as the balancing policies see it. Candidates are kept in an array, so that hundreds are
 * quick to scan. */
struct balance_candidate {
    uint64_t identity; /* a hash of its name */
    struct server_health *health;
    unsigned weight;
    bool backup;
};
