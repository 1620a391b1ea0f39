/* One request from a client, from its head to its outcome. It lives on its fiber's stack.
 *
 * A route's handler answers through the calls below, which may all park. They put a failure down to
 * the client. A handler that fails returns a negative code, after exchange_fail if it knows the
 * cause better; the client is then told, unless the response has begun. */
#pragma once

#include "config/value/units.h"
#include "config/value/value.h"
#include "http/h1/splice.h"
#include "metrics/failure.h"
#include "server/request/forwarding.h"
#include "server/request/timing.h"

/* An attempt that failed, or whose answer was not taken. */
struct failed_attempt {
    const char *server_name;
    enum failure failure; /* FAILURE_NONE if the server answered */
    const char *cause;
    unsigned status; /* of that answer */
};

struct exchange {
    struct connection *connection;
    const struct listener_binding *binding; /* whose generation it holds */
    struct http_channel *client;
    struct arena *arena;
    struct hangup_watch *watch; /* NULL where the codec itself sees the client leave */
    struct http_head request;
    struct {
        struct slice method, authority, target;
        const struct http_fields *fields; /* the request's own, until a rule changes those */
    } asked;                              /* before any rewriting; empty if the head was refused */
    struct forwarding forwarding;
    struct route *route;
    struct upstream *upstream; /* if the route proxies */
    /* These last as long as the exchange. NULL for none; the server is the latest attempt's. */
    const char *route_name, *upstream_name, *server_name;
    struct tunnel *tunnel; /* what goes on after the response, if that was an upgrade */
    unsigned path_reading; /* in which the route matched; see base/strings/url_path.h */
    uint64_t body_size;    /* of the request, so far */
    uint64_t sent_size;    /* of the response's body */
    uint64_t began_ns;
    uint64_t last_activity_ns; /* when either body last did */
    unsigned status;           /* 0 until the final head is written */
    struct timing timing;
    ARRAY_OF(struct failed_attempt) failed_attempts; /* the first few, and the last */
    unsigned attempt_count;                          /* hedges included */
    unsigned interim_attempt; /* the number of the one whose interim responses are relayed */
    bool has_continued;       /* the client was sent a 100 */
    unsigned retry_after_s;   /* for the answer to a failure; 0 for none */
    bool has_client_deadline; /* which is shorter than the route's */
    bool ends_with_grpc_status;
    enum failure failure;
    const char *cause;
};

/* Routes the request and answers it, in a scope of its own. */
void exchange_serve(struct exchange *exchange);

/* Answers a request whose head could not be read, with that error. */
void exchange_refuse(struct exchange *exchange, int error);

/* The first failure stays. `cause` is NULL, or says more and outlives the exchange. Returns a
 * negative code. */
int exchange_fail(struct exchange *exchange, enum failure failure, const char *cause);

/* A cause that names the setting behind a failure, as "deadline is 2s". NULL when memory is out. */
const char *exchange_name_limit(struct exchange *exchange, const char *key, struct quantity value);

/* http_read_body on either channel, for at most `idle_ns`. A pause in one body does not
 * count while the other moves. */
MUST_CHECK ssize_t exchange_await_piece(struct exchange *exchange, struct http_channel *channel,
                                        struct slice *piece, uint64_t idle_ns);

/* The request's body; and the same without waiting, which gives -ETIME if nothing has arrived. A
 * piece that goes past the route's max_body fails the exchange. */
MUST_CHECK ssize_t exchange_read_body(struct exchange *exchange, struct slice *piece);
MUST_CHECK ssize_t exchange_poll_body(struct exchange *exchange, struct slice *piece);

/* exchange_fail, for a body that is larger than the route's max_body. */
int exchange_refuse_body(struct exchange *exchange);

/* Tells a client that holds its body back to send it. */
MUST_CHECK int exchange_invite_body(struct exchange *exchange);
MUST_CHECK int exchange_discard_body(struct exchange *exchange);

/* Adds a Date to a final head that has none. */
MUST_CHECK int exchange_write_head(struct exchange *exchange, struct http_head *response);
MUST_CHECK int exchange_write_body(struct exchange *exchange, struct slice piece);
MUST_CHECK int exchange_write_spliced(struct exchange *exchange, struct splice *splice);
MUST_CHECK int exchange_write_end(struct exchange *exchange, struct http_fields *trailers);

/* Waits until what was written has left weft. */
MUST_CHECK int exchange_drain(struct exchange *exchange);

/* A whole response. The type is used if the head has none. */
MUST_CHECK int exchange_respond(struct exchange *exchange, struct http_head *response,
                                struct slice content_type, struct slice body);

#define TEXT_PLAIN SLICE("text/plain; charset=utf-8")

/* For work that never waits: fiber_safepoint, and a look at whether the client is still there. */
MUST_CHECK int exchange_safepoint(struct exchange *exchange);
