/* An intrusive, doubly linked list with a one-pointer head. Zeroes are an empty list and an
 * unlinked link. The newest member comes first. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>

struct link {
    struct link *next;
    struct link **back; /* the pointer that points here */
};

struct list {
    struct link *first;
};

static inline bool list_is_empty(const struct list *list)
{
    return !list->first;
}

static inline bool link_is_listed(const struct link *link)
{
    return link->back;
}

static inline void list_push(struct list *list, struct link *link)
{
    *link = (struct link){list->first, &list->first};
    if (link->next)
        link->next->back = &link->next;
    list->first = link;
}

/* Does nothing to a link that is in no list. */
static inline void link_remove(struct link *link)
{
    if (!link->back)
        return;
    *link->back = link->next;
    if (link->next)
        link->next->back = link->back;
    *link = (struct link){0};
}

/* NULL if the list is empty. */
static inline struct link *list_pop(struct list *list)
{
    struct link *link = list->first;
    if (link) {
        list->first = link->next;
        if (link->next)
            link->next->back = &list->first;
        *link = (struct link){0};
    }
    return link;
}

/* The body may remove the link that it is given, and no other. */
#define LIST_FOR_EACH(at, list)                                                            \
    for (struct link * (at) = (list)->first, *after_; (at) && (after_ = (at)->next, true); \
         (at) = after_)
