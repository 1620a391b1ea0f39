/* An index from names to anything, in which no choice of names makes a look-up slow. It owns
 * neither the names nor the values. Zeroes are an empty one. */
#pragma once

#include "base/arena.h"

struct names {
    void *tree;
    struct binding *newest;
    struct arena arena;
};

/* Declares an index that is released at the end of the block. */
#define NAMES(name) AT_EXIT(names_release) struct names name = {0}

/* Returns the value that this one replaces, or NULL. */
const void *names_put(struct names *names, const char *name, const void *value);

/* NULL if the name is not there. */
const void *names_get(const struct names *names, const char *name);

/* The name that `mistyped` was meant to be, or NULL. Looks at every name. */
const char *names_nearest(const struct names *names, const char *mistyped);

void names_release(struct names *names);
