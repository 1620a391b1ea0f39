/* Gives each different text an item, in constant time. An import looks up every word of every
 * answer, which in a name_map would take longer the more there are. For set-up only: these calls
 * exit when memory is out. */
#pragma once

#include "base/arena.h"
#include "base/hash/siphash.h"

/* Zeroed, but for `item_size`, it is empty. */
struct text_table {
    size_t item_size;
    struct text_slot *slots;
    size_t count, capacity;
    struct siphash_key secret;
    struct arena arena;
};

/* NULL if the text has not been added. */
void *text_table_find(const struct text_table *table, struct slice text);

/* Gives the text a zeroed item, unless it has one. The text must last as long as the table. */
void text_table_add(struct text_table *table, struct slice text);

void text_table_release(struct text_table *table);
