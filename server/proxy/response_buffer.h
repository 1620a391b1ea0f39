/* A response on its way to a client that may be slower than the server. The attempt adds to it at
 * the server's pace. A fiber of its own sends it, and goes on after the attempt has ended.
 *
 * It is a scope, around the request's attempts: a failure to send cancels them. */
#pragma once

#include "server/proxy/spool.h"
#include "server/request/exchange.h"

struct response_buffer {
    struct exchange *exchange;
    struct spool spool;
    struct spool_reader reader; /* its buffer is the piece that is being sent, or is next */
    struct condition changed;
    enum { RESPONSE_UNUSED, RESPONSE_ARRIVING, RESPONSE_WHOLE, RESPONSE_CUT } state;
    bool is_adding, met_bound;
    struct http_head head;
    struct http_fields trailers;
    struct scope scope;
};

#define RESPONSE_BUFFER(variable, exchange, policy)                 \
    AT_EXIT(response_buffer_leave) struct response_buffer variable; \
    response_buffer_enter(&(variable), exchange, policy)

void response_buffer_enter(struct response_buffer *response, struct exchange *exchange,
                           const struct buffer_policy *policy);
void response_buffer_leave(struct response_buffer *response);

/* Starts to send. The text of the head and of the trailers must last as long as the exchange. */
MUST_CHECK int response_buffer_begin(struct response_buffer *response,
                                     const struct http_head *head);

/* Parks while there is no room, until the client has made some. */
MUST_CHECK int response_buffer_add(struct response_buffer *response, struct slice piece);
void response_buffer_end(struct response_buffer *response, const struct http_fields *trailers);

/* After the attempts, with their result. Parks until the client has been sent all that came.
 * Returns the failure to send, or else that result. */
MUST_CHECK int response_buffer_finish(struct response_buffer *response, int result);
