#include "quic/id_table.h"

#include "base/error.h"

#include <stdlib.h>

enum { FIRST_BUCKET_COUNT = 64 };

struct id_entry {
    struct link in_bucket, in_owner;
    struct list *owner;
    ngtcp2_cid id;
};

static struct slice bytes_of(const ngtcp2_cid *id)
{
    return (struct slice){(const char *)id->data, id->datalen};
}

static struct list *bucket_of(const struct id_table *table, struct slice id)
{
    return &table->buckets[siphash(table->key, id) & (table->bucket_count - 1)];
}

static void insert(const struct id_table *table, struct id_entry *entry)
{
    list_push(bucket_of(table, bytes_of(&entry->id)), &entry->in_bucket);
}

static int grow(struct id_table *table)
{
    struct list *old = table->buckets;
    size_t old_count = table->bucket_count, count = MAX(2 * old_count, FIRST_BUCKET_COUNT);
    struct list *buckets = calloc(count, sizeof *buckets);
    if (!buckets)
        return -ENOMEM;
    table->buckets = buckets;
    table->bucket_count = count;
    for (size_t i = 0; i < old_count; i++)
        for (struct link *link; (link = list_pop(&old[i]));)
            insert(table, CONTAINER_OF(link, struct id_entry, in_bucket));
    free(old);
    return 0;
}

int id_table_add(struct id_table *table, const ngtcp2_cid *id, struct list *owner)
{
    if (table->count == table->bucket_count)
        TRY(grow(table));
    struct id_entry *entry = malloc(sizeof *entry);
    if (!entry)
        return -ENOMEM;
    *entry = (struct id_entry){.owner = owner, .id = *id};
    insert(table, entry);
    list_push(owner, &entry->in_owner);
    table->count++;
    return 0;
}

struct list *id_table_find(const struct id_table *table, struct slice id)
{
    if (table->count == 0)
        return NULL;
    LIST_FOR_EACH(link, bucket_of(table, id)) {
        const struct id_entry *entry = CONTAINER_OF(link, struct id_entry, in_bucket);
        if (slice_equals(bytes_of(&entry->id), id))
            return entry->owner;
    }
    return NULL;
}

static void remove_entry(struct id_table *table, struct id_entry *entry)
{
    link_remove(&entry->in_bucket);
    link_remove(&entry->in_owner);
    free(entry);
    table->count--;
}

void id_table_remove(struct id_table *table, const ngtcp2_cid *id, struct list *owner)
{
    LIST_FOR_EACH(link, owner) {
        struct id_entry *entry = CONTAINER_OF(link, struct id_entry, in_owner);
        if (ngtcp2_cid_eq(&entry->id, id))
            remove_entry(table, entry);
    }
}

void id_table_remove_all(struct id_table *table, struct list *owner)
{
    LIST_FOR_EACH(link, owner)
        remove_entry(table, CONTAINER_OF(link, struct id_entry, in_owner));
}

void id_table_release(struct id_table *table)
{
    free(table->buckets);
}
