/* One request from a client, from its head to its outcome. It lives on its fiber's stack.
 *
 * Handlers and filters answer through the calls below, which may all park, and which put a failure
 * down to the client. A handler that fails returns a negative code, after exchange_fail if it knows
 * the cause better. The client is then told, unless the response has begun. */
#pragma once

#include "config/value/units.h"
#include "http/h1/splice.h"
#include "sched/scope.h"
#include "server/request/client.h"
#include "server/request/forwarding.h"
#include "server/request/outcome.h"

/* How the route came to match. */
struct route_match {
    unsigned path_interpretation; /* see base/strings/url_path.h */
    struct slice *groups;         /* of its regex; NULL until a variable asks for one */
};

/* Who the route's `auth` has found the client to be. */
struct identity {
    struct slice user; /* empty for nobody */
    /* A claim of the request's token, as text in the exchange's arena; empty if it has none of that
     * name. Returns 0 or -ENOMEM. NULL if there is no token. */
    int (*read_claim)(struct exchange *exchange, const char *name, struct slice *value);
    const void *token;
};

struct exchange {
    struct arena *arena;
    const struct client *client;
    struct http_channel *channel;
    struct route *route; /* NULL in a tunnel */
    /* The request as it came, less the headers that its peer is not trusted with. Nothing changes
     * it. Its method, target and authority are empty if the head could not be read. */
    struct http_head original;
    struct http_head request; /* a copy, which filters change for the handler */
    uint64_t ruled_names;     /* HTTP_BITs of its fields that the route has set or removed */
    struct forwarding forwarding;
    struct route_match match;
    const struct identity *identity; /* NULL for none */
    struct http_fields error_fields; /* that the answer to a failure has too, as WWW-Authenticate */
    struct handler_hooks *hooks;     /* NULL for none; see handler.h */
    struct trace *trace;             /* NULL without tracing; see span.h */
    uint64_t began_ns;
    bool has_client_deadline; /* which is shorter than the route's */
    struct exchange_outcome outcome;
    struct tunnel *tunnel; /* what goes on after the response, if that was an upgrade */

    /* The rest is private to server/request/. */
    struct scope *scope;        /* of the request, or of the answer to its failure */
    struct hangup_watch *watch; /* NULL where the codec itself sees the client leave */
    struct body_writer *writer; /* the first; NULL for none */
    uint64_t last_activity_ns;  /* of either body */
    bool has_read_trailers;
    bool ends_with_grpc_status;
};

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

/* As exchange_read_body, into a splice that h1_splice_open has opened. */
MUST_CHECK ssize_t exchange_splice_body(struct exchange *exchange, struct h1_splice *splice);

/* exchange_fail, for a body that is larger than the route's max_body. */
int exchange_refuse_body(struct exchange *exchange);

/* Tells a client that holds its body back to send it. */
MUST_CHECK int exchange_invite_body(struct exchange *exchange);
MUST_CHECK int exchange_discard_body(struct exchange *exchange);

/* Adds a Date to a final head that has none, and shows the head to the route's filters. */
MUST_CHECK int exchange_write_head(struct exchange *exchange, struct http_head *response);
MUST_CHECK int exchange_write_body(struct exchange *exchange, struct slice piece);
MUST_CHECK int exchange_write_end(struct exchange *exchange, struct http_fields *trailers);

/* The last piece and an end with no trailers. It costs HTTP/2 less than the two calls do. */
MUST_CHECK int exchange_write_last(struct exchange *exchange, struct slice piece);

/* Whether the response's body passes through writers (body_writer.h). If so, the handler may not
 * splice, and calls exchange_flush before it waits for more of the body. */
static inline bool exchange_has_writer(const struct exchange *exchange)
{
    return exchange->writer;
}

MUST_CHECK int exchange_flush(struct exchange *exchange);
MUST_CHECK int exchange_write_spliced(struct exchange *exchange, struct h1_splice *splice,
                                      size_t data_size);

/* h1_send_file, for exchange_write_file (file_body.h). */
MUST_CHECK ssize_t exchange_send_file(struct exchange *exchange, int fd, uint64_t offset,
                                      size_t size);

/* Waits until what was written has left weft. */
MUST_CHECK int exchange_drain(struct exchange *exchange);

/* A whole response. The type is used if the head has none. */
MUST_CHECK int exchange_respond(struct exchange *exchange, struct http_head *response,
                                struct slice content_type, struct slice body);

#define TEXT_PLAIN SLICE("text/plain; charset=utf-8")

/* For work that never waits: fiber_safepoint, and a look at whether the client is still there. */
MUST_CHECK int exchange_safepoint(struct exchange *exchange);
