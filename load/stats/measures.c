#include "load/stats/measures.h"

#include "base/memory.h"

#include <string.h>

void measures_release(struct measures *measures)
{
    for (size_t i = 0; i < measures->count; i++) {
        free(measures->items[i].name);
        value_histogram_release(&measures->items[i].values);
    }
    free(measures->items);
    *measures = (struct measures){0};
}

/* Sets `position` to where the name is, or else belongs. */
static bool search(const struct measures *measures, const char *name, size_t *position)
{
    size_t low = 0, high = measures->count;
    while (low < high) {
        *position = (low + high) / 2;
        int order = strcmp(measures->items[*position].name, name);
        if (order == 0)
            return true;
        if (order < 0)
            low = *position + 1;
        else
            high = *position;
    }
    *position = low;
    return false;
}

const struct value_histogram *measures_find(const struct measures *measures, const char *name)
{
    size_t at;
    return search(measures, name, &at) ? &measures->items[at].values : NULL;
}

struct value_histogram *measures_get(struct measures *measures, const char *name)
{
    size_t at, size = sizeof *measures->items;
    if (!search(measures, name, &at)) {
        measures->items = must(reallocarray(measures->items, measures->count + 1, size));
        memmove(&measures->items[at + 1], &measures->items[at], (measures->count++ - at) * size);
        measures->items[at] = (struct measure_stats){.name = must(strdup(name))};
    }
    return &measures->items[at].values;
}

void measures_merge(struct measures *into, const struct measures *from)
{
    for (size_t i = 0; i < from->count; i++)
        value_histogram_merge(measures_get(into, from->items[i].name), &from->items[i].values);
}
