/* Taking out, for a while, a server that keeps failing requests. It reads no clock and takes no
 * lock, and while all goes well it writes nothing. Any worker may call it: a race can lose a count,
 * but cannot eject the last server that is fit. */
#pragma once

#include "config/server/balance.h"
#include "server/upstream/server_health.h"

enum server_outcome {
    SERVER_IGNORED,
    SERVER_OK,
    SERVER_HTTP_5XX,      /* a status such as 500, which the request may have provoked */
    SERVER_GATEWAY_ERROR, /* unreachable, broken, silent, or 502 to 504 */
};

/* Tells whether one server's errors are its own, or what any would make of those requests. While it
 * is open the caller must hand requests out at random, so that no client can aim them. An upstream
 * has one, which starts as zeroes. */
struct outlier_probe {
    _Atomic uint64_t open_until_ns;
    _Atomic(const struct server_health *) suspect; /* only compared, as it may be gone */
    _Atomic uint64_t own_errors, errors, successes;
};

static inline bool outlier_probe_is_open(const struct outlier_probe *probe, uint64_t now_ns)
{
    return now_ns < probe->open_until_ns;
}

struct outlier_input {
    const struct ejection_config *config;
    struct outlier_probe *probe;
    const struct balance_candidate *candidates; /* all the upstream's */
    size_t count;
    uint64_t now_ns;
};

enum outlier_action {
    OUTLIER_NONE,
    OUTLIER_EJECTED,
    OUTLIER_RECOVERED, /* this is its first success since it was ejected */
};

enum outlier_action outlier_observe(const struct outlier_input *input, struct server_health *health,
                                    enum server_outcome outcome);

/* Ends its ejection, if it is in one, and forgets its failures. */
void outlier_reset(struct server_health *health, uint64_t now_ns);
