/* The inside of a pool, for the calls in client.c. */
#pragma once

#include "base/memory.h"
#include "base/queue.h"
#include "base/thread.h"
#include "http/client/client.h"

struct pooled_connection {
    struct queue_link link;
    uint64_t idle_since_ns;
    struct http_connection base;
};

struct worker_pool {
    CACHE_ALIGNED struct queue idle;
    size_t count;
    struct shared_connections shared;
};

struct http_pool {
    const struct http_endpoint *endpoint;
    size_t max_idle;
    enum http_pool_sharing sharing;
    struct {
        struct queue arriving, open; /* calls, the oldest first */
        unsigned arriving_count, open_count;
        struct pipeline pipeline;
    } single;                      /* for HTTP_POOL_ONE_CONNECTION */
    atomic_uint new_fastcgi_calls; /* that are open on connections made for them, on any worker */
    unsigned worker_count;
    struct worker_pool worker_pools[];
};

static inline struct worker_pool *pool_of_worker(struct http_pool *pool)
{
    return &pool->worker_pools[pool->worker_count > 1 ? thread_index() : 0];
}

/* Gives the call a connection to itself, idle or new; may park. */
MUST_CHECK int pool_acquire(struct http_call *call, const struct http_call_options *options);

/* After an exchange that ended cleanly: keeps the connection for another, if it is still usable. */
void pool_release(struct http_call *call);

void pool_disconnect(struct pooled_connection *connection);
