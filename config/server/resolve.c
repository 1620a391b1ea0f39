/* Names, and the references to them between the sections of a configuration. */
#include "config/server/server_internal.h"

#include "base/memory.h"
#include "config/value/name_map.h"

/* Looking for the nearest name visits every name, so a file full of errors gets only some. */
enum { SUGGESTION_LIMIT = 50 };

/* The things of one kind that others refer to by name. */
struct directory {
    const char *noun;
    struct name_map names; /* to their sections */
    struct decoder *decoder;
};

static void directory_release(struct directory *directory)
{
    name_map_release(&directory->names);
}

#define DIRECTORY(name, its_noun, its_decoder) \
    AT_EXIT(directory_release)                 \
    struct directory name = {.noun = (its_noun), .decoder = (its_decoder)}

/* `name` is a member of the section's struct; if it is NULL, `index` provides one. */
static void enter(struct directory *directory, const struct section *section, const char **name,
                  size_t index)
{
    if (!*name) {
        TEXT(derived);
        text_format(&derived, "%s-%zu", directory->noun, index + 1);
        *name = must(arena_string(directory->decoder->arena, text_slice(&derived)));
    }
    const struct section *earlier = name_map_put(&directory->names, *name, section);
    if (!earlier)
        return;
    struct position position = section_position(section, name);
    diagnostics_error(directory->decoder->diagnostics, position,
                      "the name \"%s\" is taken by the %s on %s", *name, directory->noun,
                      position_describe(earlier->position, position).text);
}

/* What the member `name` of `section` refers to, or NULL. */
static const void *look_up(const struct directory *directory, const struct section *section,
                           const char *const *name)
{
    const void *found = *name ? name_map_get(&directory->names, *name) : NULL;
    if (found || !*name)
        return found;
    struct diagnostics *diagnostics = directory->decoder->diagnostics;
    struct position position = section_position(section, name);
    const char *suggestion = diagnostics->error_count < SUGGESTION_LIMIT
                                 ? name_map_suggest(&directory->names, *name)
                                 : NULL;
    if (suggestion)
        diagnostics_error(diagnostics, position, "no %s is named \"%s\"; did you mean \"%s\"?",
                          directory->noun, *name, suggestion);
    else
        diagnostics_error(diagnostics, position, "no %s is named \"%s\" under %ss", directory->noun,
                          *name, directory->noun);
    return NULL;
}

static void link_upstreams(struct route_config *route, const struct directory *upstreams,
                           const struct upstream_config *first)
{
    const struct upstream_config *upstream = look_up(upstreams, &route->section, &route->proxy);
    if (upstream)
        route->upstream_index = (size_t)(upstream - first);
    if ((upstream = look_up(upstreams, &route->php.section, &route->php.upstream)))
        route->upstream_index = (size_t)(upstream - first);
    struct forward_auth_config *forward = &route->auth.forward;
    if ((upstream = look_up(upstreams, &forward->section, &forward->upstream)))
        forward->upstream_index = (size_t)(upstream - first);
    if ((upstream = look_up(upstreams, &route->mirror.section, &route->mirror.upstream)))
        route->mirror.upstream_index = (size_t)(upstream - first);
    for (size_t i = 0; i < route->split.count; i++) {
        struct share_config *share = &route->split.items[i];
        upstream = look_up(upstreams, &share->section, &share->upstream);
        if (upstream)
            share->upstream_index = (size_t)(upstream - first);
    }
}

static void warn_of_http_settings(const struct upstream_config *upstream,
                                  struct diagnostics *diagnostics)
{
    const struct hash_config *hash = &upstream->hash;
    if (hash->enabled && hash->variable.kind != VARIABLE_CLIENT_IP)
        diagnostics_warning(diagnostics, POSITION_OF(upstream, hash),
                            "TCP connections have no such key, and are balanced without it; "
                            "hash: client works for them");
    const struct fair_config *fair = &upstream->queue.fair;
    if (fair->field.header)
        diagnostics_warning(diagnostics, fair->field.section.position,
                            "TCP connections have no headers, and are all one tenant; "
                            "fair: client works for them");
    if (upstream->concurrency == CONCURRENCY_AUTO)
        diagnostics_warning(diagnostics, POSITION_OF(upstream, concurrency),
                            "concurrency: auto goes by response times, so it does not limit TCP "
                            "connections; write a number");
}

static size_t link_tcp_upstream(const struct section *section, const char *const *name,
                                const struct directory *upstreams,
                                const struct upstream_config *first)
{
    const struct upstream_config *upstream = look_up(upstreams, section, name);
    if (!upstream)
        return 0;
    warn_of_http_settings(upstream, upstreams->decoder->diagnostics);
    return (size_t)(upstream - first);
}

static void link_tcp(struct tcp_config *tcp, const struct directory *upstreams,
                     const struct upstream_config *first)
{
    tcp->default_index = link_tcp_upstream(&tcp->section, &tcp->default_upstream, upstreams, first);
    for (size_t i = 0; i < tcp->names.count; i++) {
        struct tcp_name_config *name = &tcp->names.items[i];
        name->upstream_index = link_tcp_upstream(&name->section, &name->upstream, upstreams, first);
    }
}

/* Only a file in which every listener relays TCP can do without. */
static void require_routes(const struct server_config *config, struct diagnostics *diagnostics)
{
    bool serves_http = config->listeners.count == 0;
    for (size_t i = 0; i < config->listeners.count; i++)
        serves_http |= !GIVEN(&config->listeners.items[i], tcp);
    bool was_decoded = config->section.key_positions;
    if (!serves_http || !was_decoded || config->routes.count > 0)
        return;
    if (!GIVEN(config, routes))
        diagnostics_error(diagnostics, config->section.position, "the key \"routes\" is missing");
    else if (config->routes.items) /* else the key was mistyped, which has been reported */
        diagnostics_error(diagnostics, POSITION_OF(config, routes), "routes cannot be empty");
}

void server_config_resolve(struct server_config *config, struct decoder *decoder)
{
    DIRECTORY(listeners, "listener", decoder);
    DIRECTORY(upstreams, "upstream", decoder);
    DIRECTORY(routes, "route", decoder);
    for (size_t i = 0; i < config->listeners.count; i++)
        enter(&listeners, &config->listeners.items[i].section, &config->listeners.items[i].name, i);
    for (size_t i = 0; i < config->upstreams.count; i++)
        enter(&upstreams, &config->upstreams.items[i].section, &config->upstreams.items[i].name, i);

    for (size_t i = 0; i < config->listeners.count; i++)
        link_tcp(&config->listeners.items[i].tcp, &upstreams, config->upstreams.items);
    require_routes(config, decoder->diagnostics);
    link_upstreams(&config->defaults, &upstreams, config->upstreams.items);
    for (size_t i = 0; i < config->routes.count; i++) {
        struct route_config *route = &config->routes.items[i];
        enter(&routes, &route->section, &route->name, i);
        if (!GIVEN(route, server_timing))
            route->server_timing = config->server_timing;
        link_upstreams(route, &upstreams, config->upstreams.items);
        struct match_config *match = &route->match;
        const struct listener_config *listener =
            look_up(&listeners, &match->section, &match->listener);
        if (listener)
            match->listener_index = (size_t)(listener - config->listeners.items);
        if (listener && listener->tcp.enabled)
            diagnostics_error(decoder->diagnostics, POSITION_OF(match, listener),
                              "the listener \"%s\" relays TCP, and has no requests to match",
                              listener->name);
    }
}
