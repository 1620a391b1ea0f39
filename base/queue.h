/* An intrusive, circular list with access to both ends. Unlike a list, it needs queue_init and
 * must not be moved. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct queue_link {
    struct queue_link *next, *previous;
};

struct queue {
    struct queue_link ends;
};

static inline void queue_init(struct queue *queue)
{
    queue->ends = (struct queue_link){&queue->ends, &queue->ends};
}

static inline bool queue_is_empty(const struct queue *queue)
{
    return queue->ends.next == &queue->ends;
}

/* The oldest member, or NULL. */
static inline struct queue_link *queue_first(struct queue *queue)
{
    return queue_is_empty(queue) ? NULL : queue->ends.next;
}

/* The newest member, or NULL. */
static inline struct queue_link *queue_last(struct queue *queue)
{
    return queue_is_empty(queue) ? NULL : queue->ends.previous;
}

static inline void queue_append(struct queue *queue, struct queue_link *link)
{
    *link = (struct queue_link){&queue->ends, queue->ends.previous};
    link->previous->next = link;
    queue->ends.previous = link;
}

static inline void queue_remove(struct queue_link *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    *link = (struct queue_link){0};
}

/* These remove a member and return it. The queue must not be empty. */
static inline struct queue_link *queue_take_first(struct queue *queue)
{
    struct queue_link *link = queue->ends.next;
    queue->ends.next = link->next;
    link->next->previous = &queue->ends;
    return link;
}

static inline struct queue_link *queue_take_last(struct queue *queue)
{
    struct queue_link *link = queue->ends.previous;
    queue->ends.previous = link->previous;
    link->previous->next = &queue->ends;
    return link;
}
