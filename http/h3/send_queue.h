/* The bytes of a body from when they are written until the peer has acknowledged them. QUIC may
 * have to send them again, so they never move. Zeroes are an empty queue. */
#pragma once

#include "base/error.h"
#include "sched/buffer.h"

struct send_queue {
    /* A chain, in which a buffer's `start` is how much of it has been taken. */
    struct buffer *first, *taking, *last;
    size_t acknowledged; /* of `first` */
    size_t untaken;
    size_t buffer_count;
};

/* Copies the bytes. Returns 0 or -ENOMEM. */
MUST_CHECK int send_queue_append(struct send_queue *queue, struct slice bytes);

/* The next run of bytes to send. `untaken` must not be 0. */
struct slice send_queue_take(struct send_queue *queue);

/* For bytes that were taken, in their order. */
void send_queue_acknowledge(struct send_queue *queue, size_t size);

void send_queue_clear(struct send_queue *queue);
