/* A map from names to pointers. It is a balanced tree, so no choice of names makes a look-up slow.
 * It owns neither the names nor the values. Zeroes are an empty map. */
#pragma once

#include "base/arena.h"

struct name_map {
    void *tree;
    struct name_entry *newest;
    struct arena arena;
};

/* Declares a map that is released at the end of the block. */
#define NAME_MAP(name) AT_EXIT(name_map_release) struct name_map name = {0}

/* Returns the value that this one replaces, or NULL. */
const void *name_map_put(struct name_map *names, const char *name, const void *value);

/* NULL if the name is not there. */
const void *name_map_get(const struct name_map *names, const char *name);

/* The name that `mistyped` was meant to be, or NULL. Looks at every name. */
const char *name_map_suggest(const struct name_map *names, const char *mistyped);

void name_map_release(struct name_map *names);
