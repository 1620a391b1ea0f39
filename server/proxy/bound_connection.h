/* NTLM and Negotiate sign in a connection, not a request. So a connection to a server that a client
 * has begun to sign in on is bound to that client's connection: it carries the client's later
 * requests to the upstream, and nobody else's. All calls are for the client's strand. */
#pragma once

#include "server/request/client.h"
#include "server/upstream/upstream.h"

struct bound_connection {
    struct client_resource resource; /* among its client's; not while an attempt has it */
    struct server_handle *server;
    struct pooled_connection *connection; /* a call's `private_connection` */
};

bool request_signs_in_connection(const struct http_head *request);
bool client_has_bound_connection(const struct client *client);

/* With no connection yet. NULL when memory is out. */
struct bound_connection *bound_connection_create(const struct client *client,
                                                 struct server_handle *server);

/* Takes from the client one whose server the upstream can lease, with that lease. NULL for none. */
struct bound_connection *bound_connection_take(const struct client *client,
                                               struct upstream *upstream,
                                               const struct balance_context *context,
                                               struct upstream_server **server);

/* Gives it to the client, or frees it if its connection has ended. */
void bound_connection_keep(const struct client *client, struct bound_connection *bound);
