#include "server/request/forwarding.h"

#include "server/request/exchange.h"
#include "server/request/request_id.h"
#include "tls/stream.h"

#define CERTIFICATE_NAMES \
    (HTTP_BIT(HTTP_CLIENT_CERT) | HTTP_BIT(HTTP_CLIENT_CERT_CHAIN) | HTTP_BIT(HTTP_CLIENT_SUBJECT))

/* A CGI-style server turns Proxy into HTTP_PROXY, which directs its own outgoing requests. */
#define TRUSTED_NAMES (HTTP_PROXY_NAMES | HTTP_BIT(HTTP_PROXY))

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
static bool walk_hops(struct exchange *exchange, const struct site *site, struct slice list)
{
    while (list.size) {
        struct slice hop = take_last(&list);
        struct ip ip;
        if (hop.size == 0)
            continue;
        if (!parse_hop(hop, &ip)) {
            exchange->forwarding.is_unknown = true;
            return false;
        }
        exchange->forwarding.client = (struct ip_port){.ip = ip};
        if (!site_trusts(site, &ip))
            return false;
    }
    return true;
}

static void believe_proxy(struct exchange *exchange, const struct site *site)
{
    const struct http_fields *fields = &exchange->original.fields;
    for (uint32_t i = fields->count; i-- > 0;)
        if (fields->items[i].known == HTTP_FORWARDED_FOR &&
            !walk_hops(exchange, site, fields->items[i].value))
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
    exchange->forwarding.client = exchange->client->peer;
    exchange->forwarding.is_unknown = exchange->client->is_unknown;
    exchange->forwarding.secure = exchange->client->tls;
}

static int describe_client(struct exchange *exchange)
{
    char *storage = arena_allocate(exchange->arena, IP_TEXT_SIZE);
    if (!storage)
        return -ENOMEM;
    exchange->forwarding.client_text = ip_text(&exchange->forwarding.client.ip, storage);
    return 0;
}

int forwarding_take_peer(struct exchange *exchange)
{
    take_peer_as_client(exchange);
    return describe_client(exchange);
}

static int add_certificate(struct exchange *exchange)
{
    struct http_fields *fields = &exchange->original.fields;
    struct slice certificate = tls_client_certificate(exchange->client->tls);
    if (certificate.size == 0)
        return 0;
    http_fields_remove(fields, CERTIFICATE_NAMES);
    struct slice subject = tls_client_subject(exchange->client->tls);
    if (subject.size > 0)
        TRY(http_fields_set(fields, exchange->arena, HTTP_CLIENT_SUBJECT, subject));
    return http_fields_set(fields, exchange->arena, HTTP_CLIENT_CERT, certificate);
}

bool forwarding_needs_trust(struct slice name)
{
    return HTTP_BIT(http_name_of(name)) & TRUSTED_NAMES & ~CERTIFICATE_NAMES;
}

/* The codec has already removed what Connection names, so that cannot touch what is added here.
 * Lookalikes go even from a trusted proxy, which may have let its client's through. */
int forwarding_begin(struct exchange *exchange, const struct site *site)
{
    const struct client *client = exchange->client;
    struct http_fields *fields = &exchange->original.fields;
    bool is_trusted = !client->is_unknown && site_trusts(site, &client->peer.ip);
    http_fields_remove(fields, HTTP_BIT(HTTP_LOOKALIKE) | (is_trusted ? 0 : TRUSTED_NAMES));
    take_peer_as_client(exchange);
    if (is_trusted)
        believe_proxy(exchange, site);
    TRY(describe_client(exchange));

    if (http_fields_has(fields, HTTP_REQUEST_ID)) {
        struct slice id = http_fields_get(fields, HTTP_REQUEST_ID);
        if (request_id_is_valid(id))
            exchange->forwarding.request_id = id;
    }
    return client->tls ? add_certificate(exchange) : 0;
}
