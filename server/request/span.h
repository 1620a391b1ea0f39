/* A request's trace: its own span, and a child for each call and wait. They are plain records in
 * the exchange's arena; server/trace/ begins a trace, and encodes the few that are kept. Nothing
 * here parks or fails: a span for which there is no memory is left out. */
#pragma once

#include "http/trace_context.h"
#include "server/request/exchange.h"

enum span_kind { SPAN_ATTEMPT, SPAN_HEDGE, SPAN_AUTH, SPAN_QUEUE };

/* Its strings last as long as the exchange. */
struct span {
    struct span *next;
    enum span_kind kind;
    uint64_t id, began_ns, ended_ns;
    const char *upstream_name, *server_name; /* NULL if not known */
    struct slice method, target;             /* of a call */
    unsigned status;                         /* 0 if none came */
    bool is_secure;
    enum failure failure;
    const char *cause;
    char traceparent[TRACEPARENT_SIZE];
};

struct trace {
    struct trace_context context; /* of the request's own span */
    uint64_t parent_id;           /* 0 if the trace starts here */
    struct span *first, **end;    /* its children, as they began */
    char traceparent[TRACEPARENT_SIZE];
};

/* Empty if the request is not traced. */
static inline struct slice trace_id_of(const struct exchange *exchange)
{
    return exchange->trace
               ? (struct slice){exchange->trace->traceparent + strlen("00-"), TRACE_ID_DIGITS}
               : SLICE("");
}

/* For the calls below. */
struct span *span_add(struct exchange *exchange, enum span_kind kind, const char *server_name);

/* NULL if the request is not traced. The other calls need a span. */
static inline struct span *span_open(struct exchange *exchange, enum span_kind kind,
                                     const char *server_name)
{
    return UNLIKELY(exchange->trace) ? span_add(exchange, kind, server_name) : NULL;
}

static inline void span_describe(struct span *span, const struct http_head *request)
{
    span->method = request->method;
    span->target = request->target;
}

/* Just before a request is sent: makes the span its parent. A traceparent that the route's rules
 * have replaced or removed stays so. */
void span_propagate(struct span *span, const struct exchange *exchange, struct http_fields *fields);

void span_close(struct span *span, unsigned status, enum failure failure, const char *cause);

/* After asking for a place under an upstream's limit. One that came at once gets no span. */
static inline void span_add_wait(struct exchange *exchange, uint64_t began_ns, enum failure failure)
{
    if (LIKELY(!exchange->trace) || (fiber_now() == began_ns && !failure))
        return;
    struct span *span = span_add(exchange, SPAN_QUEUE, NULL);
    if (span) {
        span->began_ns = began_ns;
        span_close(span, 0, failure, NULL);
    }
}
