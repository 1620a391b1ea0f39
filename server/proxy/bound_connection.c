#include "server/proxy/bound_connection.h"

enum { MOST_FOR_A_CLIENT = 8 };

#define CREDENTIAL_NAMES (HTTP_BIT(HTTP_AUTHORIZATION) | HTTP_BIT(HTTP_PROXY_AUTHORIZATION))

/* By its start, so that no spelling which a server accepts is missed. */
static bool is_for_connection(struct slice credentials)
{
    static const struct slice schemes[] = {SLICE_INIT("NTLM"), SLICE_INIT("Nego"),
                                           SLICE_INIT("Kerberos")};
    for (const struct slice *scheme = schemes; scheme < schemes + COUNT_OF(schemes); scheme++)
        if (slice_equals_ignoring_case(slice_first(credentials, scheme->size), *scheme))
            return true;
    return false;
}

bool request_signs_in_connection(const struct http_head *request)
{
    const struct http_fields *fields = &request->fields;
    for (uint32_t i = 0; (fields->present & CREDENTIAL_NAMES) && i < fields->count; i++)
        if ((HTTP_BIT(fields->items[i].known) & CREDENTIAL_NAMES) &&
            is_for_connection(fields->items[i].value))
            return true;
    return false;
}

static void destroy(struct client_resource *resource)
{
    struct bound_connection *bound = CONTAINER_OF(resource, struct bound_connection, resource);
    link_remove(&resource->link);
    if (bound->connection)
        http_close_private_connection(bound->connection);
    server_handle_release(bound->server);
    free(bound);
}

/* NULL if that resource of a client is of another kind. */
static struct bound_connection *as_bound(struct link *link)
{
    struct client_resource *resource = CONTAINER_OF(link, struct client_resource, link);
    return resource->close == destroy ? CONTAINER_OF(resource, struct bound_connection, resource)
                                      : NULL;
}

bool client_has_bound_connection(const struct client *client)
{
    if (*client->extras)
        LIST_FOR_EACH(link, &(*client->extras)->resources)
            if (as_bound(link))
                return true;
    return false;
}

struct bound_connection *bound_connection_create(const struct client *client,
                                                 struct server_handle *server)
{
    struct bound_connection *bound =
        client_extras_ensure(client->extras) == 0 ? malloc(sizeof *bound) : NULL;
    if (bound)
        *bound = (struct bound_connection){.resource.close = destroy,
                                           .server = server_handle_share(server)};
    return bound;
}

struct bound_connection *bound_connection_take(const struct client *client,
                                               struct upstream *upstream,
                                               const struct balance_context *context,
                                               struct upstream_server **server)
{
    if (LIKELY(!*client->extras))
        return NULL;
    LIST_FOR_EACH(link, &(*client->extras)->resources) {
        struct bound_connection *bound = as_bound(link);
        if (bound && (*server = upstream_pick_by_handle(upstream, context, bound->server))) {
            link_remove(link);
            return bound;
        }
    }
    return NULL;
}

void bound_connection_keep(const struct client *client, struct bound_connection *bound)
{
    if (!bound->connection) {
        destroy(&bound->resource);
        return;
    }
    struct list *resources = &(*client->extras)->resources;
    list_push(resources, &bound->resource.link);
    unsigned count = 0;
    LIST_FOR_EACH(link, resources)
        if (as_bound(link) && ++count > MOST_FOR_A_CLIENT)
            destroy(&as_bound(link)->resource);
}
