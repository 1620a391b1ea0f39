/* A route's `allow` and `deny`. */
#include "server/auth/check.h"

#include "base/ip_set.h"

struct ip_access {
    struct auth_filter base;
    bool has_allow; /* which may be empty, and then lets nobody in */
    struct ip_set allow, deny;
};

/* A proxy that does not know its client must not lend it its own address. */
static bool is_allowed(const struct ip_access *access, const struct exchange *exchange)
{
    const struct ip *ip = &exchange->forwarding.client.ip;
    if (ip_set_has(&access->deny, ip))
        return false;
    return !access->has_allow ||
           (!exchange->forwarding.is_unknown && ip_set_has(&access->allow, ip));
}

static int on_request(const struct filter *filter, struct exchange *exchange)
{
    const struct ip_access *access = (const struct ip_access *)filter;
    return is_allowed(access, exchange) ? auth_allow(&access->base)
                                        : auth_deny(&access->base, exchange, FAILURE_DENIED,
                                                    "The client's address may not use this route");
}

static struct ip_set make_set(struct route_builder *builder, const struct ip_range *ranges,
                              size_t count)
{
    if (count == 0)
        return (struct ip_set){0};
    struct ip_set *set = route_builder_shared(builder, ranges, sizeof *set);
    if (set->count == 0)
        ip_set_init(set, ranges, count, builder->arena);
    return *set;
}

const struct filter *ip_access_filter(struct route_builder *builder)
{
    const struct route_config *config = builder->config;
    if (!GIVEN(config, allow) && config->deny.count == 0)
        return NULL;
    return &ROUTE_NEW(
                builder, struct ip_access,
                auth_filter_init(builder, "address", (struct filter){.on_request = on_request}),
                GIVEN(config, allow), make_set(builder, config->allow.items, config->allow.count),
                make_set(builder, config->deny.items, config->deny.count))
                ->base.filter;
}
