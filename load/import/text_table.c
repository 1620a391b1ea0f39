#include "load/import/text_table.h"

#include "base/memory.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 256 };

struct text_entry {
    struct slice text;
    _Alignas(ARENA_ALIGNMENT) char item[];
};

struct text_slot {
    uint64_t hash;
    struct text_entry *entry; /* NULL if the slot is free */
};

/* The slot that has the text, or else the free one where it belongs. */
static struct text_slot *slot_of(const struct text_table *table, uint64_t hash, struct slice text)
{
    for (size_t i = hash;; i++) {
        struct text_slot *slot = &table->slots[i & (table->capacity - 1)];
        if (!slot->entry || (slot->hash == hash && slice_equals(slot->entry->text, text)))
            return slot;
    }
}

static void grow(struct text_table *table)
{
    struct text_slot *old = table->slots;
    size_t old_capacity = table->capacity;
    table->capacity = old_capacity ? 2 * old_capacity : FIRST_CAPACITY;
    table->slots = must(calloc(table->capacity, sizeof *old));
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i].entry)
            *slot_of(table, old[i].hash, old[i].entry->text) = old[i];
    free(old);
}

void *text_table_find(const struct text_table *table, struct slice text)
{
    if (!table->count)
        return NULL;
    struct text_entry *entry = slot_of(table, siphash(table->secret, text), text)->entry;
    return entry ? entry->item : NULL;
}

void text_table_add(struct text_table *table, struct slice text)
{
    if (!table->count)
        arc4random_buf(&table->secret, sizeof table->secret);
    if (table->count >= table->capacity / 4 * 3)
        grow(table);
    uint64_t hash = siphash(table->secret, text);
    struct text_slot *slot = slot_of(table, hash, text);
    if (slot->entry)
        return;
    struct text_entry *entry =
        must(arena_array(&table->arena, 1, sizeof *entry + table->item_size));
    entry->text = text;
    *slot = (struct text_slot){hash, entry};
    table->count++;
}

void text_table_release(struct text_table *table)
{
    free(table->slots);
    arena_release(&table->arena);
}
