/* The sockets of one configured address, and the accepting of their connections. */
#pragma once

#include "config/server.h"
#include "metrics/metric.h"
#include "net/socket_file.h"
#include "sched/supervisor.h"

struct listener_socket {
    struct listener *listener;
    int fd;
};

struct listener {
    const struct listener_config *config;
    size_t index;                  /* among the configuration's listeners */
    struct generation *generation; /* NULL on the admin port */
    struct tls_context *tls;       /* NULL for cleartext */
    struct semaphore *shared_cap;  /* the top-level max_connections, or NULL */
    struct route *only_route;      /* NULL where the generation's routes apply */

    struct location bound; /* the address, with the port that the kernel chose if it was 0 */
    struct listener_socket sockets[ADDRESS_LIST_LIMIT];
    unsigned socket_count;
    struct socket_file file; /* of a Unix socket */
    struct supervisor *supervisor;
    struct semaphore *own_cap; /* NULL for none */
    struct metric *connections, *connections_open,
        *connections_limited; /* NULL on the admin port */
    struct metric *handshake_duration, *full_handshakes, *resumed_handshakes, *handshake_failures;
};

/* Opens the sockets. Clients wait in their backlog until listener_run. */
MUST_CHECK int listener_bind(struct listener *listener, struct problem *problem);

/* Allowed after a failed listener_bind too. */
void listener_unbind(struct listener *listener);

/* By the configuration's `trusted_proxies`. The admin port trusts nobody. */
bool listener_has_trusted_proxies(const struct listener *listener);
bool listener_trusts(const struct listener *listener, const struct ip *peer);

/* A fiber that accepts, and supervises the connections, until it is cancelled.
 * `argument` is the listener. */
int listener_run(void *argument);
