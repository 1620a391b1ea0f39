/* Passive outlier detection: ejects a server that keeps failing requests, for a while. It reads no
 * clock and takes no lock, and writes nothing while all goes well. Any worker may call it. A race
 * can lose a count, but cannot eject the last available server. */
#pragma once

#include "config/server/balance.h"
#include "server/upstream/server_health.h"

enum server_outcome {
    SERVER_IGNORED,
    SERVER_OK,
    SERVER_HTTP_5XX,      /* a status such as 500, which the request may have provoked */
    SERVER_GATEWAY_ERROR, /* unreachable, broken, silent, or 502 to 504 */
};

/* A 500 may be the request's fault, so it does not eject a server by itself. After three in a row,
 * a probe compares that server's error rate with the others'. While the probe is open the caller
 * must balance at random, so that no client can aim bad requests at one server. Each upstream has
 * one probe, which starts as zeroes. */
struct outlier_probe {
    _Atomic uint64_t open_until_ns;
    _Atomic(const struct server_health *) target; /* only compared, as it may be gone */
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

/* Ends the server's ejection, if it is ejected, and forgets its failures. */
void outlier_reset(struct server_health *health, uint64_t now_ns);
