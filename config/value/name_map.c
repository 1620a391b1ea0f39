#include "config/value/name_map.h"

#include "base/memory.h"
#include "config/value/suggest.h"

#include <search.h>

struct name_entry {
    const char *name;
    const void *value;
    struct name_entry *older;
};

static int compare(const void *a, const void *b)
{
    return strcmp(((const struct name_entry *)a)->name, ((const struct name_entry *)b)->name);
}

static struct name_entry *find(const struct name_map *names, const char *name)
{
    struct name_entry *const *found =
        tfind(&(struct name_entry){.name = name}, &names->tree, compare);
    return found ? *found : NULL;
}

const void *name_map_put(struct name_map *names, const char *name, const void *value)
{
    struct name_entry *name_entry = find(names, name);
    if (!name_entry) {
        name_entry = must(arena_allocate(&names->arena, sizeof *name_entry));
        *name_entry = (struct name_entry){.name = name, .older = names->newest};
        names->newest = name_entry;
        must(tsearch(name_entry, &names->tree, compare));
    }
    const void *replaced = name_entry->value;
    name_entry->value = value;
    return replaced;
}

const void *name_map_get(const struct name_map *names, const char *name)
{
    const struct name_entry *name_entry = find(names, name);
    return name_entry ? name_entry->value : NULL;
}

const char *name_map_suggest(const struct name_map *names, const char *mistyped)
{
    struct suggestion suggestion = {.word = mistyped};
    for (const struct name_entry *name_entry = names->newest; name_entry;
         name_entry = name_entry->older)
        suggestion_offer(&suggestion, name_entry->name);
    return suggestion.best;
}

void name_map_release(struct name_map *names)
{
    for (const struct name_entry *name_entry = names->newest; name_entry;
         name_entry = name_entry->older)
        tdelete(name_entry, &names->tree, compare);
    arena_release(&names->arena);
    *names = (struct name_map){0};
}
