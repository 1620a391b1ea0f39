#include "server/proxy/hash_key.h"

/* All the spellings of a host count as one. */
static struct slice normal_host(const struct exchange *exchange)
{
    struct slice host = slice_chop(http_authority_host(exchange->request.authority), '.');
    char *lower = arena_allocate(exchange->arena, host.size);
    if (!lower)
        return host;
    for (size_t i = 0; i < host.size; i++)
        lower[i] = ascii_lower(host.data[i]);
    return (struct slice){lower, host.size};
}

static struct slice find_header(const struct exchange *exchange, struct slice name)
{
    return slice_equals_ignoring_case(name, SLICE("Host"))
               ? normal_host(exchange)
               : http_fields_find(&exchange->request.fields, name);
}

static struct slice find_cookie(const struct http_fields *fields, struct slice name)
{
    for (uint32_t i = 0; i < fields->count; i++) {
        if (fields->items[i].known != HTTP_COOKIE)
            continue;
        for (struct slice rest = fields->items[i].value; rest.size > 0;) {
            struct slice cookie = slice_split(&rest, ';');
            if (slice_equals(slice_trim(slice_split(&cookie, '=')), name))
                return slice_trim(cookie);
        }
    }
    return SLICE("");
}

struct slice hash_key_of(const struct hash_config *config, const struct exchange *exchange)
{
    const struct forwarding *forwarding = &exchange->forwarding;
    struct slice target = exchange->request.target;
    switch (config->source) {
    case HASH_CLIENT:
        return forwarding->client.ip.family == IP_NONE ? SLICE("") : forwarding->client_text;
    case HASH_PATH:
        return slice_split(&target, '?');
    case HASH_HEADER:
        return find_header(exchange, slice_of(config->field.header));
    default:
        return find_cookie(&exchange->request.fields, slice_of(config->field.cookie));
    }
}
