#include "server/filter/rate_table.h"

#include "base/clock.h"

#include <stdbool.h>
#include <stdlib.h>

enum { WAYS = 16, MAX_SETS = RATE_TABLE_KEYS / WAYS };

/* The time when a bucket will be full says all about it. From then on it is as good as a new one,
 * so nothing has to expire. */
struct bucket {
    uint64_t full_ns : 63;
    uint64_t refused : 1; /* since it was last full */
};

/* The keys whose hashes end in the same bits. */
struct rate_set {
    uint64_t hashes[WAYS];
    struct bucket buckets[WAYS];
    struct bucket shared;
};

void rate_table_init(struct rate_table *table, uint64_t interval_ns, uint64_t burst)
{
    *table =
        (struct rate_table){.interval_ns = interval_ns, .tolerance_ns = (burst - 1) * interval_ns};
}

void rate_table_destroy(struct rate_table *table)
{
    free(table->sets);
}

static bool is_full(const struct rate_table *table, struct bucket bucket)
{
    return bucket.full_ns <= table->now_ns;
}

static uint64_t wait_for_token(const struct rate_table *table, struct bucket bucket)
{
    return clock_between(table->now_ns + table->tolerance_ns, bucket.full_ns);
}

static struct rate_set *set_of(const struct rate_table *table, uint64_t hash)
{
    return &table->sets[hash & (table->set_count - 1)];
}

/* Each key keeps its way, in one of the two sets that its own turns into. */
static void spread(struct rate_table *table, const struct rate_set *old)
{
    for (unsigned way = 0; way < WAYS; way++) {
        if (is_full(table, old->buckets[way]))
            continue;
        struct rate_set *set = set_of(table, old->hashes[way]);
        set->hashes[way] = old->hashes[way];
        set->buckets[way] = old->buckets[way];
    }
}

static bool grow(struct rate_table *table)
{
    struct rate_set *old = table->sets;
    size_t old_count = table->set_count, count = MAX(1, 2 * old_count);
    struct rate_set *sets = count <= MAX_SETS ? calloc(count, sizeof *sets) : NULL;
    if (!sets)
        return false;
    table->sets = sets;
    table->set_count = count;
    for (size_t i = 0; i < old_count; i++)
        spread(table, &old[i]);
    free(old);
    return true;
}

/* The way whose loss forgives the least, or -1 if every key is over its limit. */
static int cheapest_way(const struct rate_table *table, const struct rate_set *set)
{
    int cheapest = -1;
    for (int way = 0; way < WAYS; way++) {
        struct bucket bucket = set->buckets[way];
        bool is_over = bucket.refused && wait_for_token(table, bucket) > 0;
        if (!is_over && (cheapest < 0 || bucket.full_ns < set->buckets[cheapest].full_ns))
            cheapest = way;
    }
    return cheapest;
}

static struct bucket *add_bucket(struct rate_table *table, uint64_t hash)
{
    struct rate_set *set;
    int way;
    do {
        set = set_of(table, hash);
        way = cheapest_way(table, set);
    } while ((way < 0 || !is_full(table, set->buckets[way])) && grow(table));

    if (way < 0)
        return &set->shared;
    set->hashes[way] = hash;
    set->buckets[way] = (struct bucket){0};
    return &set->buckets[way];
}

static struct bucket *bucket_of(struct rate_table *table, uint64_t hash)
{
    struct rate_set *set = set_of(table, hash);
    for (unsigned way = 0; way < WAYS; way++)
        if (set->hashes[way] == hash && !is_full(table, set->buckets[way]))
            return &set->buckets[way];
    return add_bucket(table, hash);
}

uint64_t rate_table_take(struct rate_table *table, uint64_t hash, uint64_t now_ns)
{
    if (table->set_count == 0 && !grow(table))
        return table->interval_ns;
    table->now_ns = MAX(table->now_ns, now_ns);

    struct bucket *bucket = bucket_of(table, hash);
    uint64_t wait_ns = wait_for_token(table, *bucket);
    if (wait_ns > 0)
        bucket->refused = true;
    else
        bucket->full_ns = MAX((uint64_t)bucket->full_ns, table->now_ns) + table->interval_ns;
    return wait_ns;
}
