#include "server/filter/upgrade_offer.h"

#include "http/upgrade.h"

static bool route_allows(const struct route_config *route, struct slice protocol)
{
    if (!GIVEN(route, upgrades))
        return slice_equals(protocol, SLICE("websocket"));
    for (size_t i = 0; i < route->upgrades.count; i++) {
        struct slice allowed = slice_of(route->upgrades.items[i]);
        if (slice_equals(allowed, SLICE("any")) ? !upgrade_carries_http(protocol)
                                                : upgrade_covers(allowed, protocol))
            return true;
    }
    return false;
}

int upgrade_offer_narrow(struct http_head *request, const struct route_config *route,
                         struct arena *arena)
{
    /* Each comma may gain a space. */
    char *kept = arena_allocate(arena, 2 * request->protocols.size), *end = kept;
    if (!kept)
        return -ENOMEM;
    for (struct slice rest = request->protocols; rest.size > 0;) {
        struct slice protocol = slice_trim(slice_split(&rest, ','));
        if (slice_equals_ignoring_case(protocol, SLICE("websocket"))) {
            /* The codec has said whether this is a request that can open one. */
            if (!request->upgrades)
                continue;
            protocol = SLICE("websocket");
        }
        if (upgrade_is_protocol(protocol) && route_allows(route, protocol))
            end = slice_put(end == kept ? end : slice_put(end, SLICE(", ")), protocol);
    }
    request->protocols = (struct slice){kept, (size_t)(end - kept)};
    request->upgrades = end > kept;
    if (!http_list_has(request->protocols, SLICE("h2c")))
        http_fields_remove_named(&request->fields, SLICE(UPGRADE_H2C_SETTINGS));
    return 0;
}
