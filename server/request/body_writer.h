/* A step that one response's body passes through on its way to the client, as for compression. A
 * response with no writer goes straight to the channel, and may be spliced. */
#pragma once

#include "server/request/exchange.h"

/* The first member of each writer's own struct, which lives in the exchange's arena. All the calls
 * may park, and pass their output on through the three functions below. */
struct body_writer {
    /* `piece` is borrowed for the call. */
    int (*write)(struct body_writer *writer, struct slice piece);
    /* The body's source is about to wait, so nothing may be held back. */
    int (*flush)(struct body_writer *writer);
    /* Only for a body that is whole. `trailers` may be NULL. */
    int (*end)(struct body_writer *writer, const struct http_fields *trailers);
    /* If `run` is set, it is called when the request's scope ends, also after a cancel. */
    struct cleanup cleanup;
    /* The writer does better with more of the body at once, so the source may wait for more until
     * then before it flushes. 0 for not at all. */
    uint64_t gathers_until_ns;

    struct exchange *exchange;
    struct body_writer *next;
};

/* Before the response's head is written. The writer gets the output of those pushed before it. If
 * it changes the body's size, the caller takes `has_length` off the head. A response that turns out
 * to have no body, as the answer to HEAD, calls none of the three hooks. */
MUST_CHECK int exchange_push_writer(struct exchange *exchange, struct body_writer *writer);

/* For an exchange that has a writer: until when a source may wait for more of the body without
 * calling exchange_flush. */
static inline uint64_t exchange_flush_due_ns(const struct exchange *exchange)
{
    return exchange->writer->gathers_until_ns;
}

MUST_CHECK int body_writer_pass(struct body_writer *writer, struct slice piece);
MUST_CHECK int body_writer_pass_flush(struct body_writer *writer);
MUST_CHECK int body_writer_pass_end(struct body_writer *writer, const struct http_fields *trailers);
