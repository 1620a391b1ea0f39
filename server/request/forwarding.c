#include "server/request/forwarding.h"

#include "net/proxy_protocol.h"
#include "server/listener/connection.h"
#include "server/listener/listener.h"
#include "server/proxy/max_forwards.h"
#include "server/proxy/upgrade_offer.h"
#include "server/request/exchange.h"
#include "server/request/request_id.h"
#include "server/request/route.h"
#include "tls/stream.h"

#define CERTIFICATE_NAMES \
    (HTTP_BIT(HTTP_CLIENT_CERT) | HTTP_BIT(HTTP_CLIENT_CERT_CHAIN) | HTTP_BIT(HTTP_CLIENT_SUBJECT))

/* A CGI-style server turns Proxy into HTTP_PROXY, which directs its own outgoing requests. */
#define TRUSTED_NAMES (HTTP_PROXY_NAMES | HTTP_BIT(HTTP_PROXY))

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

/* As 192.0.2.1, 192.0.2.1:80, 2001:db8::1 or [2001:db8::1]:80. */
static bool parse_hop(struct slice hop, struct ip *ip)
{
    if (slice_starts_with(hop, SLICE("["))) {
        hop = slice_after(hop, 1);
        return ip_parse(slice_split(&hop, ']'), ip);
    }
    return ip_parse(hop, ip) || ip_parse(slice_split(&hop, ':'), ip);
}

static struct slice take_last(struct slice *list)
{
    const char *comma = memrchr(list->data, ',', list->size);
    size_t before = comma ? (size_t)(comma - list->data) : 0;
    struct slice last = slice_after(*list, before + (comma != NULL));
    list->size = before;
    return slice_trim(last);
}

/* A trusted hop vouches for the one to its left. Returns whether the walk goes on. */
static bool walk_hops(struct exchange *exchange, struct slice list)
{
    while (list.size) {
        struct slice hop = take_last(&list);
        struct ip ip;
        if (hop.size == 0)
            continue;
        if (!parse_hop(hop, &ip))
            return false;
        exchange->forwarding.client = (struct ip_port){.ip = ip};
        if (!listener_trusts(exchange->connection->listener, &ip))
            return false;
    }
    return true;
}

static void believe_proxy(struct exchange *exchange)
{
    const struct http_fields *fields = &exchange->request.fields;
    for (uint32_t i = fields->count; i-- > 0;)
        if (fields->items[i].known == HTTP_FORWARDED_FOR &&
            !walk_hops(exchange, fields->items[i].value))
            break;

    struct slice schemes = http_fields_get(fields, HTTP_FORWARDED_PROTO);
    if (schemes.size > 0) {
        struct slice scheme = slice_trim(slice_split(&schemes, ','));
        exchange->forwarding.secure = slice_equals_ignoring_case(scheme, SLICE("https")) ||
                                      slice_equals_ignoring_case(scheme, SLICE("wss"));
    }
}

static void take_peer_as_client(struct exchange *exchange)
{
    exchange->forwarding.client = exchange->connection->peer;
    exchange->forwarding.secure = stream_is_layered(exchange->connection->stream);
}

static int describe_client(struct exchange *exchange)
{
    struct forwarding *forwarding = &exchange->forwarding;
    forwarding->client_text = text_of(exchange, &forwarding->client.ip);
    return forwarding->client_text.data ? 0 : -ENOMEM;
}

static int add_certificate(struct exchange *exchange)
{
    const struct stream *stream = exchange->connection->stream;
    struct slice certificate = tls_client_certificate(stream);
    if (certificate.size == 0)
        return 0;
    http_fields_remove(&exchange->request.fields, CERTIFICATE_NAMES);
    TRY(set_unless_present(exchange, HTTP_CLIENT_SUBJECT, tls_client_subject(stream)));
    return set_field(exchange, HTTP_CLIENT_CERT, certificate);
}

bool forwarding_needs_trust(struct slice name)
{
    return HTTP_BIT(http_name_of(name)) & TRUSTED_NAMES & ~CERTIFICATE_NAMES;
}

/* The codec has already removed what Connection names, so that cannot touch what is added here.
 * Lookalikes go even from a trusted proxy, which may have let its client's through. */
int forwarding_begin(struct exchange *exchange)
{
    const struct connection *connection = exchange->connection;
    struct http_fields *fields = &exchange->request.fields;
    http_fields_remove(fields,
                       HTTP_BIT(HTTP_LOOKALIKE) | (connection->trusted ? 0 : TRUSTED_NAMES));
    take_peer_as_client(exchange);
    if (connection->trusted)
        believe_proxy(exchange);
    TRY(describe_client(exchange));

    if (http_fields_has(fields, HTTP_REQUEST_ID)) {
        struct slice id = http_fields_get(fields, HTTP_REQUEST_ID);
        if (request_id_is_sane(id))
            exchange->forwarding.request_id = id;
    }
    return stream_is_layered(connection->stream) ? add_certificate(exchange) : 0;
}

static int set_request_id(struct exchange *exchange, struct http_fields *fields)
{
    struct slice *id = &exchange->forwarding.request_id;
    if (id->size == 0) {
        char *digits = arena_allocate(exchange->arena, REQUEST_ID_SIZE);
        if (!digits)
            return -ENOMEM;
        request_id_make(digits);
        *id = (struct slice){digits, REQUEST_ID_SIZE};
    }
    return http_fields_set(fields, exchange->arena, HTTP_REQUEST_ID, *id);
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
    const struct ip *peer = &exchange->connection->peer.ip;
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
                                        [HTTP_2] = SLICE_INIT("2 weft")};
    return append_to_list(exchange, HTTP_VIA, hops[exchange->request.version]);
}

int forwarding_add_to_request(struct exchange *exchange)
{
    struct http_head *request = &exchange->request;
    if (request->protocols.size > 0)
        TRY(upgrade_offer_narrow(request, exchange->route->config, exchange->arena));
    if (http_fields_has(&request->fields, HTTP_VIA))
        TRY(append_to_via(exchange));
    if (http_fields_has(&request->fields, HTTP_MAX_FORWARDS))
        TRY(max_forwards_count_hop(request, exchange->arena));
    TRY(add_peer(exchange));
    TRY(set_unless_present(exchange, HTTP_FORWARDED_PROTO,
                           exchange->forwarding.secure ? SLICE("https") : SLICE("http")));
    TRY(set_unless_present(exchange, HTTP_FORWARDED_HOST, request->authority));
    return set_request_id(exchange, &request->fields);
}

/* An origin stands in for any server in a benchmark, so it makes no id of its own. */
int forwarding_add_to_response(struct exchange *exchange, struct http_head *response)
{
    if (UNLIKELY(!exchange->forwarding.client_text.data)) {
        take_peer_as_client(exchange);
        TRY(describe_client(exchange));
    }
    bool is_admin = exchange->connection->listener->only_route;
    bool is_origin = exchange->route->config->action == ROUTE_ORIGIN;
    if (is_admin || (is_origin && exchange->forwarding.request_id.size == 0))
        return 0;
    return set_request_id(exchange, &response->fields);
}

int forwarding_proxy_protocol_header(struct exchange *exchange, unsigned version,
                                     struct slice *preamble)
{
    char *storage = arena_allocate(exchange->arena, PROXY_HEADER_SIZE);
    if (!storage)
        return -ENOMEM;
    *preamble = proxy_header_format(version, exchange->forwarding.client,
                                    connection_destination(exchange->connection), storage);
    return 0;
}
