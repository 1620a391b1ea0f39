#include "server/php/real_root.h"

#include "sched/offload.h"

#include <stdlib.h>

#define VALIDITY_NS (100 * MILLISECOND)

static int resolve(void *argument)
{
    struct real_root *real_root = argument;
    char path[PATH_MAX];
    if (!realpath(real_root->root, path))
        return last_error();
    pthread_mutex_lock(&real_root->lock);
    memcpy(real_root->path, path, strlen(path) + 1);
    real_root->expires_ns = clock_now() + VALIDITY_NS;
    pthread_mutex_unlock(&real_root->lock);
    return 0;
}

static bool has_expired(struct real_root *real_root)
{
    pthread_mutex_lock(&real_root->lock);
    bool expired = real_root->expires_ns <= fiber_now();
    pthread_mutex_unlock(&real_root->lock);
    return expired;
}

int real_root_get(struct real_root *real_root, struct exchange *exchange, struct slice *path)
{
    int result = has_expired(real_root) ? offload(OFFLOAD_DISK, resolve, real_root) : 0;
    if (result == -ECANCELED || result == -ETIMEDOUT)
        return result;
    if (result < 0)
        return exchange_fail(exchange, FAILURE_FILE_ERROR, error_text(result));
    pthread_mutex_lock(&real_root->lock);
    *path = ARENA_JOIN(exchange->arena, slice_of(real_root->path));
    pthread_mutex_unlock(&real_root->lock);
    return path->data ? 0 : -ENOMEM;
}
