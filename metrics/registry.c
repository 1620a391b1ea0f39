#include "metrics/registry.h"

#include "base/hash/fnv.h"
#include "base/memory.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

enum { FIRST_TABLE_SIZE = 256 };

static struct {
    pthread_mutex_t lock;
    struct list families[METRIC_FAMILY_COUNT];
    struct list *table; /* by hash; its size is a power of two, and at least `count` */
    size_t table_size, count;
} registry = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* What tells one metric from another. */
struct key {
    enum metric_family family;
    const char *const *values;
    size_t value_count, strings_size;
    uint64_t hash;
};

/* Label values come from the configuration, never from a peer. */
static struct key make_key(enum metric_family family, const char *const *values)
{
    struct key key = {family, values, .hash = FNV_START + ((uint64_t)family << 8)};
    for (; family_info(family)->labels[key.value_count]; key.value_count++) {
        struct slice with_nul = {values[key.value_count], strlen(values[key.value_count]) + 1};
        key.hash = fnv_add(key.hash, with_nul);
        key.strings_size += with_nul.size;
    }
    return key;
}

static bool has_key(const struct metric *metric, const struct key *key)
{
    if (metric->hash != key->hash || metric->family != key->family)
        return false;
    for (size_t i = 0; i < key->value_count; i++)
        if (strcmp(metric->values[i], key->values[i]) != 0)
            return false;
    return true;
}

static struct list *table_row(uint64_t hash)
{
    return &registry.table[hash & (registry.table_size - 1)];
}

static void grow_table(void)
{
    free(registry.table);
    registry.table_size = MAX(registry.table_size * 2, FIRST_TABLE_SIZE);
    registry.table = must(calloc(registry.table_size, sizeof *registry.table));
    for (unsigned family = 0; family < METRIC_FAMILY_COUNT; family++) {
        LIST_FOR_EACH(link, &registry.families[family]) {
            struct metric *metric = CONTAINER_OF(link, struct metric, in_family);
            list_push(table_row(metric->hash), &metric->in_table);
        }
    }
}

static struct metric *create(const struct key *key)
{
    struct metric *metric = must(memory_exclusive(sizeof *metric + key->strings_size));
    metric->family = key->family;
    metric->hash = key->hash;
    char *end = metric->strings;
    for (size_t i = 0; i < key->value_count; i++) {
        metric->values[i] = end;
        end = stpcpy(end, key->values[i]) + 1;
    }
    list_push(&registry.families[key->family], &metric->in_family);
    list_push(table_row(key->hash), &metric->in_table);
    registry.count++;
    return metric;
}

static void destroy(struct metric *metric)
{
    link_remove(&metric->in_family);
    link_remove(&metric->in_table);
    registry.count--;
    cells_release(&metric->cells);
    exemplars_release(&metric->exemplars);
    free(metric);
}

static struct metric *find_or_create(const struct key *key)
{
    if (registry.count == registry.table_size)
        grow_table();
    LIST_FOR_EACH(link, table_row(key->hash)) {
        struct metric *metric = CONTAINER_OF(link, struct metric, in_table);
        if (has_key(metric, key))
            return metric;
    }
    return create(key);
}

struct metric *metric_open(enum metric_family family, const char *const *values)
{
    struct key key = make_key(family, values);
    pthread_mutex_lock(&registry.lock);
    struct metric *metric = find_or_create(&key);
    metric->references++;
    pthread_mutex_unlock(&registry.lock);
    return metric;
}

void metric_close(struct metric *metric)
{
    if (!metric)
        return;
    pthread_mutex_lock(&registry.lock);
    if (--metric->references == 0)
        destroy(metric);
    pthread_mutex_unlock(&registry.lock);
}

void observed_gauge_open(struct observed_gauge *gauge, enum metric_family family,
                         const char *const *values, double (*read)(struct observed_gauge *gauge))
{
    struct key key = make_key(family, values);
    pthread_mutex_lock(&registry.lock);
    *gauge = (struct observed_gauge){.read = read, .metric = find_or_create(&key)};
    gauge->metric->references++;
    gauge->metric->is_observed = true;
    list_push(&gauge->metric->observers, &gauge->link);
    pthread_mutex_unlock(&registry.lock);
}

void observed_gauge_close(struct observed_gauge *gauge)
{
    pthread_mutex_lock(&registry.lock);
    link_remove(&gauge->link);
    pthread_mutex_unlock(&registry.lock);
    metric_close(gauge->metric);
}

double registry_observe(const struct metric *metric)
{
    double value = NAN;
    pthread_mutex_lock(&registry.lock);
    for (struct link *link = metric->observers.first; link && isnan(value); link = link->next) {
        struct observed_gauge *gauge = CONTAINER_OF(link, struct observed_gauge, link);
        value = gauge->read(gauge);
    }
    pthread_mutex_unlock(&registry.lock);
    return value;
}

static struct metric **open_all(const struct list *family, size_t *count)
{
    *count = 0;
    LIST_FOR_EACH(link, family)
        ++*count;
    struct metric **metrics = calloc(MAX(*count, 1), sizeof(struct metric *));
    if (!metrics)
        return NULL;
    size_t index = *count;
    LIST_FOR_EACH(link, family) {
        metrics[--index] = CONTAINER_OF(link, struct metric, in_family);
        metrics[index]->references++;
    }
    return metrics;
}

struct metric **registry_open_family(enum metric_family family, size_t *count)
{
    pthread_mutex_lock(&registry.lock);
    struct metric **metrics = open_all(&registry.families[family], count);
    pthread_mutex_unlock(&registry.lock);
    return metrics;
}

void metrics_set_workers(unsigned count)
{
    pthread_mutex_lock(&registry.lock);
    unsigned earlier_count = cells_raise_workers(count);
    for (unsigned family = 0; family < METRIC_FAMILY_COUNT && count > earlier_count; family++)
        LIST_FOR_EACH(link, &registry.families[family])
            cells_widen(&CONTAINER_OF(link, struct metric, in_family)->cells, earlier_count);
    pthread_mutex_unlock(&registry.lock);
}
