/* Each worker's table of popular entries. A hit here counts itself in the worker's own slot, and so
 * writes to no memory that the other workers' hits use. The table's lock is for the rare visits of
 * others: to drop an entry, or to close a reader whose strand has moved. */
#include "server/cache/store_internal.h"

#include "base/thread.h"

static struct cache_hot_slot *set_of(struct cache_hot_table *table, uint64_t hash)
{
    return table->sets[(hash >> 32) % CACHE_HOT_SETS];
}

static void vacate(struct cache_hot_slot *slot)
{
    cache_item_release(slot->item);
    *slot = (struct cache_hot_slot){0};
}

bool cache_hot_find(struct cache_store *store, uint64_t hash, const struct cache_query *query,
                    struct cache_reader *reader)
{
    struct cache_hot_table *table = &store->hot_tables[thread_index() % store->workers];
    struct cache_hot_slot *set = set_of(table, hash), *found = NULL;
    pthread_mutex_lock(&table->lock);
    for (struct cache_hot_slot *slot = set; !found && slot < set + CACHE_HOT_WAYS; slot++)
        if (slot->hash == (uint32_t)hash && slot->item && !slot->is_dropped &&
            slice_equals(slot->item->key, query->key) &&
            cache_entry_suits(&slot->item->entry, query))
            found = slot;
    if (found) {
        found->readers++;
        *reader =
            (struct cache_reader){.entry = &found->item->entry, .item = found->item, .slot = found};
    }
    pthread_mutex_unlock(&table->lock);
    return found;
}

void cache_hot_release(struct cache_hot_slot *slot)
{
    struct cache_hot_table *table = slot->table;
    pthread_mutex_lock(&table->lock);
    if (--slot->readers == 0 && slot->is_dropped)
        vacate(slot);
    pthread_mutex_unlock(&table->lock);
}

/* An empty slot, or else the next that has no readers, or else NULL. */
static struct cache_hot_slot *choose_slot(struct cache_hot_table *table, uint64_t hash)
{
    struct cache_hot_slot *set = set_of(table, hash), *idle = NULL;
    unsigned start = table->next_victim++;
    for (unsigned i = 0; i < CACHE_HOT_WAYS; i++) {
        struct cache_hot_slot *slot = &set[(start + i) % CACHE_HOT_WAYS];
        if (!slot->item)
            return slot;
        if (!slot->readers)
            idle = slot;
    }
    return idle;
}

void cache_hot_add(struct cache_item *item)
{
    unsigned worker = thread_index() % item->store->workers;
    struct cache_hot_table *table = &item->store->hot_tables[worker];
    pthread_mutex_lock(&table->lock);
    /* A removal writes `is_listed` and then reads `hot_workers`, so one of us sees the other. */
    item->hot_workers |= UINT64_C(1) << worker % 64;
    struct cache_hot_slot *slot = item->is_listed ? choose_slot(table, item->key_hash) : NULL;
    if (slot) {
        if (slot->item)
            vacate(slot);
        item->references++;
        *slot =
            (struct cache_hot_slot){.item = item, .table = table, .hash = (uint32_t)item->key_hash};
    }
    pthread_mutex_unlock(&table->lock);
}

static void drop_from(struct cache_hot_table *table, const struct cache_item *item)
{
    struct cache_hot_slot *set = set_of(table, item->key_hash);
    pthread_mutex_lock(&table->lock);
    for (struct cache_hot_slot *slot = set; slot < set + CACHE_HOT_WAYS; slot++) {
        if (slot->item != item)
            continue;
        slot->is_dropped = true;
        if (!slot->readers)
            vacate(slot);
    }
    pthread_mutex_unlock(&table->lock);
}

void cache_hot_drop(struct cache_item *item)
{
    struct cache_store *store = item->store;
    for (uint64_t workers = item->hot_workers; workers; workers &= workers - 1)
        for (unsigned i = (unsigned)__builtin_ctzll(workers); i < store->workers; i += 64)
            drop_from(&store->hot_tables[i], item);
}
