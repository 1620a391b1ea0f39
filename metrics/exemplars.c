#include "metrics/exemplars.h"

#include "base/clock.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

struct exemplars {
    pthread_mutex_t lock;
    struct exemplar by_bucket[EXEMPLAR_COUNT];
};

/* Several threads may get here at once; the first one's stay. */
static struct exemplars *ensure(exemplars_link *link)
{
    struct exemplars *exemplars = *link, *fresh;
    if (exemplars || !(fresh = calloc(1, sizeof *fresh)))
        return exemplars;
    pthread_mutex_init(&fresh->lock, NULL);
    if (atomic_compare_exchange_strong(link, &exemplars, fresh))
        return fresh;
    free(fresh);
    return exemplars;
}

void exemplars_set(exemplars_link *link, uint64_t duration_ns, struct slice trace_id)
{
    struct exemplar exemplar = {.time_ns = clock_read(CLOCK_REALTIME), .duration_ns = duration_ns};
    slice_put(exemplar.trace_id, slice_first(trace_id, EXEMPLAR_ID_LIMIT));
    unsigned bucket = 0;
    while (bucket < CLASSIC_BOUND_COUNT && duration_ns > classic_bounds[bucket].ns)
        bucket++;

    struct exemplars *exemplars = ensure(link);
    if (!exemplars || pthread_mutex_trylock(&exemplars->lock) != 0)
        return;
    exemplars->by_bucket[bucket] = exemplar;
    pthread_mutex_unlock(&exemplars->lock);
}

bool exemplars_read(const exemplars_link *link, struct exemplar into[static EXEMPLAR_COUNT])
{
    struct exemplars *exemplars = *link;
    if (!exemplars)
        return false;
    pthread_mutex_lock(&exemplars->lock);
    memcpy(into, exemplars->by_bucket, sizeof exemplars->by_bucket);
    pthread_mutex_unlock(&exemplars->lock);
    return true;
}

void exemplars_release(exemplars_link *link)
{
    free(*link);
}
