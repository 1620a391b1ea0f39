/* The path of a root with its links resolved. PHP caches scripts by their names, so through a link
 * it would go on running the old release after the link is swapped. All workers share one. */
#pragma once

#include "server/request/exchange.h"

#include <limits.h>
#include <pthread.h>

struct real_root {
    const char *root;
    pthread_mutex_t lock; /* for the rest */
    uint64_t expires_ns;
    char path[PATH_MAX];
};

/* May park. `*path` is in the exchange's arena. Returns 0, or fails the exchange. */
MUST_CHECK int real_root_get(struct real_root *real_root, struct exchange *exchange,
                             struct slice *path);
