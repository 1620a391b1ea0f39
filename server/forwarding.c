#include "server/forwarding.h"

#include "server/connection.h"
#include "server/exchange.h"
#include "server/listener.h"

int forwarding_begin(struct exchange *exchange)
{
    exchange->forwarding.secure = exchange->connection->listener->tls;
    return 0;
}

/* Whatever the client says of itself in these fields is replaced. */
int forwarding_add_to_request(struct exchange *exchange)
{
    const struct connection *connection = exchange->connection;
    struct http_head *request = &exchange->request;
    char *address = arena_allocate(exchange->arena, IP_TEXT_SIZE);
    if (!address)
        return -ENOMEM;
    TRY(http_fields_set(&request->fields, exchange->arena, HTTP_FORWARDED_FOR,
                        ip_text(&connection->peer.ip, address)));
    TRY(http_fields_set(&request->fields, exchange->arena, HTTP_FORWARDED_PROTO,
                        connection->listener->tls ? SLICE("https") : SLICE("http")));
    if (request->authority.size > 0)
        return http_fields_set(&request->fields, exchange->arena, HTTP_FORWARDED_HOST,
                               request->authority);
    http_fields_remove(&request->fields, HTTP_BIT(HTTP_FORWARDED_HOST));
    return 0;
}

int forwarding_add_to_response(struct exchange *exchange, struct http_head *response)
{
    (void)exchange, (void)response;
    return 0;
}
