#include "http/h3/send_queue.h"

/* A buffer that is in use has no need of its link for the free list. */
static struct buffer *next_of(const struct buffer *buffer)
{
    return (struct buffer *)buffer->spare.next;
}

static int add_buffer(struct send_queue *queue)
{
    struct buffer *buffer = buffer_take(BUFFER_SMALL);
    if (!buffer)
        return -ENOMEM;
    if (queue->last)
        queue->last->spare.next = &buffer->spare;
    else
        queue->first = queue->taking = buffer;
    queue->last = buffer;
    queue->buffer_count++;
    return 0;
}

static void drop_first(struct send_queue *queue)
{
    struct buffer *first = queue->first;
    queue->first = next_of(first);
    if (queue->taking == first)
        queue->taking = queue->first;
    if (queue->last == first)
        queue->last = NULL;
    queue->buffer_count--;
    buffer_give(&first);
}

int send_queue_append(struct send_queue *queue, struct slice bytes)
{
    while (bytes.size > 0) {
        if (!queue->last || queue->last->end == queue->last->capacity)
            TRY(add_buffer(queue));
        struct buffer *last = queue->last;
        struct slice part = slice_first(bytes, last->capacity - last->end);
        slice_put_large(last->data + last->end, part);
        last->end += (uint32_t)part.size;
        queue->untaken += part.size;
        bytes = slice_after(bytes, part.size);
    }
    return 0;
}

struct slice send_queue_take(struct send_queue *queue)
{
    if (buffer_size(queue->taking) == 0)
        queue->taking = next_of(queue->taking);
    struct slice bytes = buffer_slice(queue->taking);
    queue->taking->start = queue->taking->end;
    queue->untaken -= bytes.size;
    return bytes;
}

void send_queue_acknowledge(struct send_queue *queue, size_t size)
{
    queue->acknowledged += size;
    while (queue->first && queue->acknowledged >= queue->first->end) {
        queue->acknowledged -= queue->first->end;
        drop_first(queue);
    }
}

void send_queue_clear(struct send_queue *queue)
{
    while (queue->first)
        drop_first(queue);
    *queue = (struct send_queue){0};
}
