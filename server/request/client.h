/* The connection that a request came on, as handlers and filters see it. The listener fills this in
 * for each request, whatever the protocol. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "base/ip.h"
#include "base/list.h"

#include <stdatomic.h>

/* Something that a request leaves behind for later requests on the same connection. */
struct client_resource {
    struct link link;
    void (*close)(struct client_resource *resource); /* cannot park */
};

/* What few connections need, so that the others pay one pointer for it. */
struct client_extras {
    struct ip_port destination; /* from a PROXY header; zeroes for none */
    struct list resources;      /* closed with the connection */
};

struct client {
    struct ip_port peer;      /* the socket's, or the source in a PROXY header */
    bool is_unknown;          /* a PROXY header has said that it does not know the source */
    int fd;                   /* only to ask the kernel about */
    const struct stream *tls; /* NULL for cleartext */
    struct slice alt_svc;     /* the Alt-Svc that offers HTTP/3; empty for none */
    const char *listener_name;
    size_t listener_index;
    const _Atomic uint64_t *idle_until_ns; /* the listener's; NEVER unless it drains */
    struct client_extras **extras;         /* the connection's, which is NULL until first needed */
};

static inline bool client_is_draining(const struct client *client)
{
    return atomic_load(client->idle_until_ns) != NEVER;
}

/* What the client has connected to. May cost a system call. */
struct ip_port client_destination(const struct client *client);

/* Makes `*extras` if it is NULL. Returns 0 or -ENOMEM. */
MUST_CHECK int client_extras_ensure(struct client_extras **extras);

/* At the end of the connection. NULL is allowed. */
void client_extras_close_resources(struct client_extras *extras);
