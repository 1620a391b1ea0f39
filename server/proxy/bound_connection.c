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

struct bound_connection *bound_connection_create(struct server_handle *server)
{
    struct bound_connection *bound = malloc(sizeof *bound);
    if (bound)
        *bound = (struct bound_connection){.server = server_handle_share(server)};
    return bound;
}

void bound_connection_destroy(struct bound_connection *bound)
{
    link_remove(&bound->link);
    if (bound->connection)
        http_close_private_connection(bound->connection);
    server_handle_release(bound->server);
    free(bound);
}

static void close_after(struct list *of_client, unsigned kept_count)
{
    unsigned count = 0;
    LIST_FOR_EACH(link, of_client)
        if (++count > kept_count)
            bound_connection_destroy(CONTAINER_OF(link, struct bound_connection, link));
}

void bound_connection_keep(struct list *of_client, struct bound_connection *bound)
{
    if (!bound->connection) {
        bound_connection_destroy(bound);
        return;
    }
    list_push(of_client, &bound->link);
    close_after(of_client, MOST_FOR_A_CLIENT);
}

void bound_connections_close(struct list *of_client)
{
    close_after(of_client, 0);
}
