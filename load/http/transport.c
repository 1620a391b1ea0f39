#include "load/http/transport.h"

#include "base/memory.h"

#include <stdlib.h>

static struct load_connection *open_connection(const struct target *target,
                                               const struct connection_options *options)
{
    const struct http_endpoint *endpoint = &http_target_of(target)->endpoint;
    struct http_target_connection *http =
        memory_exclusive(sizeof *http + (target->is_multiplexed ? sizeof *endpoint : 0));
    if (!http)
        return NULL;
    if (target->is_multiplexed) {
        *http->own_endpoint = *endpoint;
        http->own_endpoint->max_streams = options->depth;
        endpoint = http->own_endpoint;
    }
    http->connection.target = target;
    bool can_share = target->is_multiplexed || http_target_of(target)->pipelines;
    http->depth = can_share ? options->depth : 1;
    http->pool = http_pool_create(
        endpoint, options->is_shared && can_share ? HTTP_POOL_ONE_CONNECTION : HTTP_POOL_PRIVATE,
        options->keeps_alive ? options->depth : 0);
    if (http->pool)
        return &http->connection;
    free(http);
    return NULL;
}

static void supervise_connection(struct load_connection *connection, struct supervisor *supervisor)
{
    http_connection_of(connection)->own_endpoint->supervisor = supervisor;
}

static void close_connection(struct load_connection *connection)
{
    struct http_target_connection *http = http_connection_of(connection);
    http_pool_destroy(http->pool);
    free(http);
}

void http_target_init(struct http_target *target, enum http_version version, unsigned first_address)
{
    static const struct transport transport = {open_connection, supervise_connection,
                                               close_connection};
    *target = (struct http_target){
        .target = {&transport, .is_multiplexed = http_version_is_multiplexed(version)},
        .endpoint = {.rotation = &target->rotation, .version = version},
        .rotation.turn = first_address,
    };
}
