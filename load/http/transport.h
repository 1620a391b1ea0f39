/* Targets that are reached over HTTP/1.1, HTTP/2 or HTTP/3. */
#pragma once

#include "config/value/url.h"
#include "http/client/client.h"
#include "load/model/target.h"

/* It points into itself, and so must not be moved. */
struct http_target {
    struct target target;
    struct http_endpoint endpoint;
    struct address_rotation rotation;
    const struct url *url;
    struct slice host; /* the Host that all ops give it in place of the URL's; or empty */
    const struct http_target *cleartext; /* of which it is the implied https form; or NULL */
    bool pipelines; /* otherwise HTTP/1.1 has a socket for each attempt at a time */
};

/* New connections take the addresses in turn, from that index on. The caller then fills in the
 * rest, with the endpoint's addresses and TLS. */
void http_target_init(struct http_target *target, enum http_version version,
                      unsigned first_address);

struct http_target_connection {
    struct load_connection connection;
    struct http_pool *pool;
    unsigned depth;                      /* the most attempts at a time */
    uint64_t answers;                    /* so far, over all its sockets */
    struct http_endpoint own_endpoint[]; /* one if multiplexed: it names the supervisor */
};

static inline const struct http_target *http_target_of(const struct target *target)
{
    return CONTAINER_OF(target, const struct http_target, target);
}

static inline struct http_target_connection *http_connection_of(struct load_connection *connection)
{
    return CONTAINER_OF(connection, struct http_target_connection, connection);
}
