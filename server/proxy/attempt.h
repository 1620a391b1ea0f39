/* One try at getting a request answered by one server. It is a scope: leaving it cancels and joins
 * its upload, then gives back its connection, its server and its place under the upstream's limit,
 * and counts its result. */
#pragma once

#include "server/overload/concurrency_limit.h"
#include "server/proxy/bound_connection.h"
#include "server/proxy/proxy_request.h"

struct proxy_attempt {
    struct proxy_request *request;
    struct exchange *exchange;      /* the request's */
    struct timing *timing;          /* it adds its own */
    struct upstream_server *server; /* leased; NULL if it did not get that far */
    const char *server_name;        /* a copy that outlasts the lease */
    struct bound_connection *bound; /* NULL unless its connection is for this client alone */
    struct span *span;              /* NULL unless the request is traced */
    bool is_hedge;
    unsigned number;      /* among the exchange's, from 1 */
    bool sent;            /* the server may have seen some of the request */
    bool done;            /* the whole response was read */
    enum failure failure; /* unless the client or the deadline caused it */
    int error;
    enum http_call_failure call_failure; /* what that error says of the server's work */
    const char *cause;
    uint64_t try_ends_ns;      /* by `per_try` */
    uint64_t request_ended_ns; /* NEVER until the last byte is sent */
    size_t undelivered;        /* of a large request, in the kernel at the last look */
    uint64_t answered_ns;      /* 0 until the response's head has come */

    /* These are large, so attempt_begin zeroes only the members above. */
    struct permit permit;
    struct scope scope;
    struct http_head response;
    struct http_call call;
};

#define ATTEMPT(variable, request, timing)              \
    AT_EXIT(attempt_end) struct proxy_attempt variable; \
    attempt_begin(&(variable), request, timing)

void attempt_begin(struct proxy_attempt *attempt, struct proxy_request *request,
                   struct timing *timing);
void attempt_end(struct proxy_attempt *attempt);

/* Whether it failed only because the server closed a connection between requests. */
static inline bool attempt_met_routine_close(const struct proxy_attempt *attempt)
{
    return attempt->call_failure == HTTP_CALL_STALE ||
           attempt->call_failure == HTTP_CALL_UNPROCESSED;
}

/* Parks until the upstream's limit lets the attempt in. */
MUST_CHECK int attempt_await_turn(struct proxy_attempt *attempt);

/* The same, but only if a place is free now. */
MUST_CHECK bool attempt_try_turn(struct proxy_attempt *attempt);

/* Picks a server, connects, starts sending, and parks until the final head is in `response`.
 * Interim responses go to the client on the way. */
MUST_CHECK int attempt_await_head(struct proxy_attempt *attempt, struct http_call_options *options);

/* The response's body, as http_read_body. Its trailers are then the call's. Before it waits, it
 * flushes the exchange's writers. */
MUST_CHECK ssize_t attempt_read_body(struct proxy_attempt *attempt, struct slice *piece);
MUST_CHECK ssize_t attempt_splice_body(struct proxy_attempt *attempt, struct h1_splice *splice);

/* attempt_read_body without the flush, for when another fiber writes to the client. */
MUST_CHECK ssize_t attempt_await_piece(struct proxy_attempt *attempt, struct slice *piece);

/* After the response: waits for the rest of the upload, if the server still wants it. */
void attempt_finish_upload(struct proxy_attempt *attempt);
