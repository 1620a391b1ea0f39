/* Finds a server's connection by the ID in a packet. Clients choose some IDs, so the hash is keyed.
 */
#pragma once

#include "base/hash/siphash.h"
#include "base/list.h"

#include <ngtcp2/ngtcp2.h>

/* Zeroes, with a random key, are an empty table. */
struct id_table {
    struct siphash_key key;
    struct list *buckets;
    size_t bucket_count, count;
};

/* `owner` is a list, at first empty, that stands for the connection and holds its IDs. Returns 0 or
 * -ENOMEM. */
MUST_CHECK int id_table_add(struct id_table *table, const ngtcp2_cid *id, struct list *owner);

/* NULL if the ID has no owner. */
struct list *id_table_find(const struct id_table *table, struct slice id);

void id_table_remove(struct id_table *table, const ngtcp2_cid *id, struct list *owner);
void id_table_remove_all(struct id_table *table, struct list *owner);

/* For a table that is empty. */
void id_table_release(struct id_table *table);
