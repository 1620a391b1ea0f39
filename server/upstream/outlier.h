/* Taking out, for a while, a server that keeps failing requests. It reads no clock and takes no
 * lock, and while all goes well it writes nothing. Any worker may call it: a race can lose a count,
 * but cannot eject the last server that is fit. */
#pragma once

#include "config/server/balance.h"
#include "server/upstream/server_health.h"

enum server_verdict {
    SERVER_NOT_JUDGED,
    SERVER_WORKED,
    SERVER_ERRED,  /* a status such as 500, which the request may have provoked */
    SERVER_FAILED, /* unreachable, broken, silent, or 502 to 504 */
};

/* Tells whether one server's errors are its own, or what any would make of those requests. While it
 * is open the caller must hand requests out at random, so that no client can aim them. An upstream
 * has one, which starts as zeroes. */
struct trial {
    _Atomic uint64_t open_until_ns;
    _Atomic(const struct standing *) suspect; /* only compared, as it may be gone */
    _Atomic uint64_t own_errors, errors, successes;
};

static inline bool trial_is_open(const struct trial *trial, uint64_t now_ns)
{
    return now_ns < trial->open_until_ns;
}

struct hearing {
    const struct ejection_config *config;
    struct trial *trial;
    const struct nominee *nominees; /* all the upstream's */
    size_t count;
    uint64_t now_ns;
};

enum ruling {
    RULING_NONE,
    RULING_EJECTED,
    RULING_RECOVERED, /* this is its first success since it was ejected */
};

enum ruling ejection_judge(const struct hearing *hearing, struct standing *standing,
                           enum server_verdict verdict);

/* Ends its ejection, if it is in one, and forgets its failures. */
void ejection_pardon(struct standing *standing, uint64_t now_ns);
