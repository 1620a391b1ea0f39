/* Growing an ARRAY_OF on the heap, for lists that are short or seldom added to. */
#pragma once

#include "base/memory.h"

/* A pointer to a new last item. */
#define PUSH(array)                                                                               \
    ((array).items = must(reallocarray((array).items, (array).count + 1, sizeof *(array).items)), \
     &(array).items[(array).count++])
