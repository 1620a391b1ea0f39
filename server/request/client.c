#include "server/request/client.h"

#include "net/address.h"

#include <stdlib.h>

struct ip_port client_destination(const struct client *client)
{
    const struct client_extras *extras = *client->extras;
    if (extras && extras->destination.ip.family != IP_NONE)
        return extras->destination;
    struct address local;
    if (getsockname(client->fd, &local.any, &(socklen_t){sizeof local}) < 0)
        return (struct ip_port){0};
    return address_ip_port(&local);
}

int client_extras_ensure(struct client_extras **extras)
{
    if (!*extras)
        *extras = calloc(1, sizeof **extras);
    return *extras ? 0 : -ENOMEM;
}

void client_extras_close_resources(struct client_extras *extras)
{
    for (struct link *link; extras && (link = list_pop(&extras->resources));) {
        struct client_resource *resource = CONTAINER_OF(link, struct client_resource, link);
        resource->close(resource);
    }
}
