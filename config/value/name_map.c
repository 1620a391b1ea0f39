#include "config/value/name_map.h"

#include "base/memory.h"
#include "config/value/suggest.h"

#include <search.h>

struct binding {
    const char *name;
    const void *value;
    struct binding *older;
};

static int compare(const void *a, const void *b)
{
    return strcmp(((const struct binding *)a)->name, ((const struct binding *)b)->name);
}

static struct binding *find(const struct names *names, const char *name)
{
    struct binding *const *found = tfind(&(struct binding){.name = name}, &names->tree, compare);
    return found ? *found : NULL;
}

const void *names_put(struct names *names, const char *name, const void *value)
{
    struct binding *binding = find(names, name);
    if (!binding) {
        binding = must(arena_allocate(&names->arena, sizeof *binding));
        *binding = (struct binding){.name = name, .older = names->newest};
        names->newest = binding;
        must(tsearch(binding, &names->tree, compare));
    }
    const void *replaced = binding->value;
    binding->value = value;
    return replaced;
}

const void *names_get(const struct names *names, const char *name)
{
    const struct binding *binding = find(names, name);
    return binding ? binding->value : NULL;
}

const char *names_nearest(const struct names *names, const char *mistyped)
{
    struct nearest nearest = {.word = mistyped};
    for (const struct binding *binding = names->newest; binding; binding = binding->older)
        nearest_offer(&nearest, binding->name);
    return nearest.best;
}

void names_release(struct names *names)
{
    for (const struct binding *binding = names->newest; binding; binding = binding->older)
        tdelete(binding, &names->tree, compare);
    arena_release(&names->arena);
    *names = (struct names){0};
}
