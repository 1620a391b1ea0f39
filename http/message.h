/* The head of a request or a response, apart from any version of HTTP. Framing and whatever else
 * concerns one hop is not among its fields: codecs take that out, and write it afresh. */
#pragma once

#include "http/fields.h"

enum { HTTP_HEAD_LIMIT = 64 << 10, HTTP_FIELD_LIMIT = 4096 };

enum http_version {
    HTTP_1_1,
    HTTP_2,
    HTTP_1_0,
    HTTP_FASTCGI, /* only as what a server is spoken to in; no head has it */
    HTTP_3,
};

static inline const char *http_version_name(enum http_version version)
{
    static const char *const names[] = {[HTTP_1_0] = "HTTP/1.0",
                                        [HTTP_1_1] = "HTTP/1.1",
                                        [HTTP_2] = "HTTP/2",
                                        [HTTP_3] = "HTTP/3",
                                        [HTTP_FASTCGI] = "FastCGI"};
    return names[version];
}

/* Whether requests are streams that share a connection, each with flow control of its own. */
static inline bool http_version_is_multiplexed(enum http_version version)
{
    return version == HTTP_2 || version == HTTP_3;
}

/* Whether any message may end in trailers. In HTTP/1.1 only a chunked one may. */
static inline bool http_version_has_trailers(enum http_version version)
{
    return version == HTTP_2 || version == HTTP_3;
}

struct http_head {
    /* A request's. The target is a path with its query, or "*". */
    struct slice method, target, authority;
    /* What a FastCGI server is told beyond what the head says; or NULL. */
    const struct http_fields *cgi_variables;
    /* A response's. With no reason, the usual one is written. */
    unsigned status;
    struct slice reason;

    struct http_fields fields;
    /* The value of Upgrade: what a request offers, what a 101 switches to, or what a 426 demands.
     */
    struct slice protocols;
    uint64_t length;
    bool has_length; /* it may have one and no body, as the answer to HEAD does */
    bool has_body;   /* bytes or trailers may follow */
    bool accepts_trailers;
    bool expects_trailers;     /* in HTTP/2 and 3: they are announced, or have come already */
    bool upgrades;             /* a request asks for one of `protocols`, or a 101 grants it */
    bool closes;               /* the sender ends the connection after this exchange */
    enum http_version version; /* that it arrived in */
};

static inline void http_head_set_length(struct http_head *head, uint64_t length)
{
    head->length = length;
    head->has_length = true;
    head->has_body = length > 0;
}

/* Whether a 101 switches to a WebSocket, and not to some other protocol. */
static inline bool http_is_websocket(const struct http_head *response)
{
    return slice_equals_ignoring_case(response->protocols, SLICE("websocket"));
}

/* RFC 9110 9.2.2. */
bool http_method_is_idempotent(struct slice method);

/* Nothing of HTTP follows a 101, so it counts as final. */
static inline bool http_status_is_interim(unsigned status)
{
    return status < 200 && status != 101;
}

static inline bool http_status_allows_body(unsigned status)
{
    return status >= 200 && status != 204 && status != 304;
}

/* Empty for a status that has no registered name. */
struct slice http_status_reason(unsigned status);

bool http_expects_continue(const struct http_head *request);

/* By its Content-Type. */
bool http_is_grpc(const struct http_fields *fields);

/* By its Content-Type: a response that may never end, as events or gRPC. */
bool http_is_stream(const struct http_fields *fields);

/* Whether it has the form of a host with an optional port. */
bool http_authority_is_valid(struct slice authority);

/* Without the port and a trailing dot. An IPv6 address keeps its brackets. */
struct slice http_authority_host(struct slice authority);

/* The one spelling that stands for all spellings of a host: in lower case, without the port and
 * without any final dots. It is written to `into`, and cut short at `capacity`. */
struct slice http_normal_host(struct slice authority, char *into, size_t capacity);
