/* What a proxy adds to a request that it passes on: X-Forwarded-For and its like, Via and the
 * request's id. */
#include "server/filter/filters.h"

#include "server/filter/max_forwards.h"
#include "server/filter/upgrade_offer.h"
#include "server/request/request_id.h"

static int set_field(struct exchange *exchange, enum http_name name, struct slice value)
{
    if (!value.data)
        return -ENOMEM;
    return http_fields_set(&exchange->request.fields, exchange->arena, name, value);
}

static int set_unless_present(struct exchange *exchange, enum http_name name, struct slice value)
{
    if (value.size == 0 || http_fields_has(&exchange->request.fields, name))
        return 0;
    return set_field(exchange, name, value);
}

/* Its data is NULL when memory is out. */
static struct slice text_of(struct exchange *exchange, const struct ip *ip)
{
    char *storage = arena_allocate(exchange->arena, IP_TEXT_SIZE);
    return storage ? ip_text(ip, storage) : (struct slice){0};
}

/* Leaves one line, since many servers read only the first or the last. */
static int append_to_list(struct exchange *exchange, enum http_name name, struct slice member)
{
    const struct http_fields *fields = &exchange->request.fields;
    size_t size = member.size;
    for (uint32_t i = 0; i < fields->count; i++)
        if (fields->items[i].known == name)
            size += fields->items[i].value.size + strlen(", ");
    char *list = arena_allocate(exchange->arena, size), *end = list;
    if (!list || !member.data)
        return -ENOMEM;
    for (uint32_t i = 0; i < fields->count; i++)
        if (fields->items[i].known == name && fields->items[i].value.size > 0)
            end = slice_put(slice_put(end, fields->items[i].value), SLICE(", "));
    return set_field(exchange, name, (struct slice){list, (size_t)(slice_put(end, member) - list)});
}

/* RFC 7239. */
static int append_to_forwarded(struct exchange *exchange, const struct ip *peer)
{
    char storage[IP_TEXT_SIZE];
    struct slice text = ip_text(peer, storage);
    return append_to_list(exchange, HTTP_FORWARDED,
                          peer->family == IP_V6
                              ? ARENA_JOIN(exchange->arena, SLICE("for=\"["), text, SLICE("]\""))
                              : ARENA_JOIN(exchange->arena, SLICE("for="), text));
}

/* The peer of a Unix socket is left out: servers expect addresses in these lists. */
static int add_peer(struct exchange *exchange)
{
    const struct http_fields *fields = &exchange->request.fields;
    const struct ip *peer = &exchange->client->peer.ip;
    if (peer->family == IP_NONE)
        return 0;
    if (http_fields_has(fields, HTTP_FORWARDED))
        TRY(append_to_forwarded(exchange, peer));
    if (http_fields_has(fields, HTTP_FORWARDED_FOR))
        return append_to_list(exchange, HTTP_FORWARDED_FOR, text_of(exchange, peer));
    return set_field(exchange, HTTP_FORWARDED_FOR, exchange->forwarding.client_text);
}

/* weft starts no Via: many servers stop compressing when they see one. Where a proxy before it has
 * done that, nothing more is lost. */
static int append_to_via(struct exchange *exchange)
{
    static const struct slice hops[] = {[HTTP_1_0] = SLICE_INIT("1.0 weft"),
                                        [HTTP_1_1] = SLICE_INIT("1.1 weft"),
                                        [HTTP_2] = SLICE_INIT("2 weft"),
                                        [HTTP_3] = SLICE_INIT("3 weft")};
    return append_to_list(exchange, HTTP_VIA, hops[exchange->request.version]);
}

static int on_request(const struct filter *filter, struct exchange *exchange)
{
    (void)filter;
    struct http_head *request = &exchange->request;
    if (UNLIKELY(http_fields_has(&request->fields, HTTP_MAX_FORWARDS))) {
        int result = max_forwards_apply(exchange);
        if (result != FILTER_CONTINUE)
            return result;
    }
    if (request->protocols.size > 0)
        TRY(upgrade_offer_narrow(request, exchange->route->config, exchange->arena));
    if (http_fields_has(&request->fields, HTTP_VIA))
        TRY(append_to_via(exchange));
    TRY(add_peer(exchange));
    TRY(set_unless_present(exchange, HTTP_FORWARDED_PROTO,
                           exchange->forwarding.secure ? SLICE("https") : SLICE("http")));
    TRY(set_unless_present(exchange, HTTP_FORWARDED_HOST, request->authority));
    return request_id_set_field(exchange, &request->fields);
}

const struct filter *forwarded_headers_filter(struct route_builder *builder)
{
    static const struct filter filter = {.on_request = on_request};
    return route_has_upstream(builder->config) ? &filter : NULL;
}
