/* NTLM and Negotiate sign in a connection, not a request. So a connection to a server that a client
 * has begun to sign in on is bound to that client's connection: it carries the client's later
 * requests to the upstream, and nobody else's. All calls are for the client's strand. */
#pragma once

#include "http/client/client.h"
#include "server/upstream/server_handle.h"

struct bound_connection {
    struct link link; /* among its client's, the latest first; not while an attempt has it */
    struct server_handle *server;
    struct pooled_connection *connection; /* a call's `private_connection` */
};

bool request_signs_in_connection(const struct http_head *request);

/* With no connection yet. NULL when memory is out. */
struct bound_connection *bound_connection_create(struct server_handle *server);

/* Gives it to the client, unless its connection has ended. */
void bound_connection_keep(struct list *of_client, struct bound_connection *bound);
void bound_connection_destroy(struct bound_connection *bound);

void bound_connections_close(struct list *of_client);
