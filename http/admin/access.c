#include "http/admin/access.h"

#include "base/ip.h"
#include "tls/digest.h"

enum { LOOPBACK_NETWORK = 127 };

static bool is_loopback(struct slice host)
{
    static const uint8_t v6_loopback[IP_V6_SIZE] = {[IP_V6_SIZE - 1] = 1};
    if (slice_starts_with(host, SLICE("[")))
        host = slice_after(slice_first(host, host.size - 1), 1);
    struct ip ip;
    if (!ip_parse(host, &ip))
        return slice_equals_ignoring_case(host, SLICE("localhost"));
    return ip.family == IP_V4 ? ip.bytes[IP_V4_OFFSET] == LOOPBACK_NETWORK
                              : memcmp(ip.bytes, v6_loopback, IP_V6_SIZE) == 0;
}

struct admin_access admin_access_for(const struct location *address, struct slice token)
{
    bool is_local = address->kind == HOST_UNIX || address->kind == HOST_LOCALHOST ||
                    is_loopback(slice_of(address->host));
    return (struct admin_access){token, is_local};
}

static bool bears(const struct http_head *request, struct slice token)
{
    struct slice credentials = http_fields_find(&request->fields, SLICE("Authorization"));
    return credentials.size > 0 &&
           slice_equals_ignoring_case(slice_split(&credentials, ' '), SLICE("Bearer")) &&
           digest_secrets_equal(slice_trim(credentials), token);
}

static bool was_forwarded(const struct http_fields *fields)
{
    return (fields->present & (HTTP_PROXY_NAMES | HTTP_BIT(HTTP_LOOKALIKE))) ||
           http_fields_find(fields, SLICE("Via")).data;
}

/* Another port of this machine is another site. */
static bool is_own_origin(struct slice origin, struct slice authority)
{
    const struct slice scheme = SLICE("http://");
    return slice_starts_with(origin, scheme) &&
           slice_equals_ignoring_case(slice_after(origin, scheme.size), authority);
}

static bool has_foreign_origin(const struct http_head *request)
{
    for (uint32_t i = 0; i < request->fields.count; i++) {
        const struct http_field *field = &request->fields.items[i];
        if (slice_equals_ignoring_case(field->name, SLICE("Origin")) &&
            !is_own_origin(field->value, request->authority))
            return true;
    }
    return false;
}

static const char *why_not_local(const struct admin_access *access, const struct http_head *request)
{
    if (!access->is_local)
        return "This port is not bound to loopback, so this route needs a token to be configured.";
    if (!is_loopback(http_authority_host(request->authority)))
        return "With no token configured, the Host must be localhost or a loopback address.";
    if (was_forwarded(&request->fields))
        return "With no token configured, a request that a proxy has forwarded is refused.";
    if (has_foreign_origin(request))
        return "With no token configured, a request from another Origin is refused.";
    return NULL;
}

struct admin_refusal admin_access_check(const struct admin_access *access,
                                        const struct http_head *request)
{
    if (access->token.size > 0)
        return bears(request, access->token)
                   ? (struct admin_refusal){0}
                   : (struct admin_refusal){401, "Send the admin token as Authorization: Bearer."};
    const char *reason = why_not_local(access, request);
    return (struct admin_refusal){reason ? 403 : 0, reason};
}
