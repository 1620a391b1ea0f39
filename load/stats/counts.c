#include "load/stats/counts.h"

#include "base/memory.h"

#include <string.h>

enum { LIST_LIMIT = 128, SPARE_KEYS = 64 };

struct counts_entry {
    unsigned key;
    uint64_t count;
};

void counts_release(struct counts *counts)
{
    free(counts->dense);
    free(counts->list);
    memset(counts, 0, sizeof *counts);
}

/* Of the first entry whose key is not below `key`. */
static unsigned position_of(const struct counts *counts, unsigned key)
{
    unsigned low = 0, high = counts->listed;
    while (low < high) {
        unsigned middle = (low + high) / 2;
        if (counts->list[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Moves the counts into an array that also covers `key`. */
static void widen(struct counts *counts, unsigned key)
{
    unsigned least = counts->dense ? counts->first : counts->list[0].key;
    unsigned end = counts->dense ? least + counts->width : counts->list[counts->listed - 1].key + 1;
    struct counts wider = {.first = key < least ? key - MIN(key, SPARE_KEYS) : least};
    wider.width = (key < end ? end : key + SPARE_KEYS) - wider.first;
    wider.dense = must(calloc(wider.width, sizeof *wider.dense));
    COUNTS_FOR_EACH(entry, counts)
        wider.dense[entry.key - wider.first] = entry.count;
    counts_release(counts);
    *counts = wider;
}

/* The list has room for the next power of two. */
static void list_key(struct counts *counts, unsigned position, struct counts_entry entry)
{
    unsigned listed = counts->listed++;
    if ((listed & (listed - 1)) == 0)
        counts->list = must(reallocarray(counts->list, MAX(2 * listed, 1U), sizeof entry));
    memmove(&counts->list[position + 1], &counts->list[position],
            (listed - position) * sizeof entry);
    counts->list[position] = entry;
}

void counts_insert(struct counts *counts, unsigned key, uint64_t more)
{
    if (more == 0)
        return;
    unsigned position = position_of(counts, key);
    if (position < counts->listed && counts->list[position].key == key) {
        counts->list[position].count += more;
    } else if (!counts->dense && counts->listed < LIST_LIMIT) {
        list_key(counts, position, (struct counts_entry){key, more});
    } else {
        widen(counts, key);
        counts->dense[key - counts->first] = more;
    }
}

uint64_t counts_get(const struct counts *counts, unsigned key)
{
    if (key - counts->first < counts->width)
        return counts->dense[key - counts->first];
    unsigned position = position_of(counts, key);
    bool is_listed = position < counts->listed && counts->list[position].key == key;
    return is_listed ? counts->list[position].count : 0;
}

bool counts_next(const struct counts *counts, struct counts_cursor *cursor)
{
    unsigned at = cursor->position;
    if (at < counts->listed) {
        *cursor = (struct counts_cursor){counts->list[at].key, counts->list[at].count, at + 1};
        return true;
    }
    while (at < counts->width && counts->dense[at] == 0)
        at++;
    if (at >= counts->width)
        return false;
    *cursor = (struct counts_cursor){counts->first + at, counts->dense[at], at + 1};
    return true;
}

void counts_merge(struct counts *into, const struct counts *from)
{
    COUNTS_FOR_EACH(entry, from)
        counts_add(into, entry.key, entry.count);
}
