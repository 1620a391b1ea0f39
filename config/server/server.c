/* The top level of a configuration, and the rules that span its sections. */
#include "config/server/server_internal.h"

#include "base/memory.h"
#include "config/common/file_kind.h"
#include "config/server/exposed_secrets.h"
#include "config/server/foreign_variables.h"
#include "config/server/hidden_routes.h"
#include "config/server/include.h"
#include "config/server/loops.h"

enum { MOST_LISTENERS = 4096 };

static const struct key server_keys[] = {
    VALUE_KEY("include", &value_path, struct server_config, include,
              "Files with more listeners, upstreams and routes, as in `sites/*.yaml`",
              .shape = KEY_LIST),
    VALUE_KEY("workers", &value_workers, struct server_config, workers,
              "Threads; `auto` is one for each CPU that weft may use. `--workers` and "
              "`WEFT_WORKERS` win over this",
              .fallback = "auto"),
    SECTION_KEY(
        "admin", &admin_schema, struct server_config, admin,
        "The port for `/metrics`, the health checks and inspection. `--admin` wins over this"),
    SECTION_KEY("access_log", &access_log_schema, struct server_config, access_log,
                "A line for each request"),
    SECTION_KEY("tracing", &tracing_schema, struct server_config, tracing,
                "OpenTelemetry spans for requests. The `OTEL_*` variables win over this"),
    SECTION_KEY("shutdown", &shutdown_schema, struct server_config, shutdown, "How weft stops"),
    VALUE_KEY("user", &value_name, struct server_config, user,
              "Go on as this user, once the ports are bound and the files are read"),
    VALUE_KEY("server_timing", &value_bool, struct server_config, server_timing,
              "Tell clients in a `Server-Timing` header where each request's time went",
              .fallback = "false"),
    SECTION_KEY("dns", &dns_schema, struct server_config, dns,
                "How the names of upstream servers are looked up"),
    SECTION_KEY("acme", &acme_schema, struct server_config, acme,
                "Where automatic certificates come from, and where they are kept"),
    SECTION_KEY("buffers", &buffer_storage_schema, struct server_config, buffers,
                "Where buffered bodies are kept, and how much of them in all"),
    SECTION_KEY("cache", &cache_store_schema, struct server_config, cache,
                "The store that all the routes with `cache` share"),
    VALUE_KEY("trusted_proxies", &value_ip_range, struct server_config, trusted_proxies,
              "Proxies whose forwarding headers are trusted: addresses, CIDR ranges, or `unix`",
              .shape = KEY_LIST),
    VALUE_KEY("max_connections", VALUE_MAX_CONNECTIONS, struct server_config, max_connections,
              "With this many open on all listeners together, new clients wait; by default there "
              "is no cap"),
    SECTION_KEY("listeners", &listener_schema, struct server_config, listeners,
                "Where clients connect", .shape = KEY_LIST, .most = MOST_LISTENERS,
                .required = true),
    SECTION_KEY("upstreams", &upstream_schema, struct server_config, upstreams,
                "Groups of servers to proxy to", .shape = KEY_NAMED),
    SECTION_KEY("defaults", &route_defaults_schema, struct server_config, defaults,
                "Keys of a route, for each route that does not set them"),
    SECTION_KEY("routes", &route_schema, struct server_config, routes,
                "The first that matches takes the request; with none, the answer is 404. Required "
                "unless every listener has `tcp`",
                .shape = KEY_LIST),
    {0},
};

static const struct schema server_schema = {sizeof(struct server_config), .keys = server_keys};

/* Refuses `address` if one of the first `count` listeners has it. */
static void claim_address(const struct server_config *config, size_t count,
                          const struct location *address, struct position position,
                          struct diagnostics *diagnostics)
{
    for (size_t i = 0; i < count; i++) {
        const struct location *other = &config->listeners.items[i].address;
        if (location_overlaps(address, other)) {
            diagnostics_error(diagnostics, position, "%s is already taken by the listener on %s",
                              location_format(address).text, location_format(other).text);
            return;
        }
    }
}

static void check_addresses(const struct server_config *config, struct diagnostics *diagnostics)
{
    for (size_t i = 0; i < config->listeners.count; i++) {
        const struct listener_config *listener = &config->listeners.items[i];
        claim_address(config, i, &listener->address, POSITION_OF(listener, address), diagnostics);
    }
    const struct admin_config *admin = &config->admin;
    if (admin->given && admin->address.enabled)
        claim_address(config, config->listeners.count, &admin->address.location,
                      POSITION_OF(admin, address), diagnostics);
}

static void resolve_cache(struct server_config *config, struct diagnostics *diagnostics)
{
    for (size_t i = 0; i < config->routes.count; i++)
        config->cache.is_used |= config->routes.items[i].cache.enabled;
    if (GIVEN(config, cache) && !config->cache.is_used)
        diagnostics_warning(diagnostics, POSITION_OF(config, cache),
                            "cache has no effect until a route, or defaults, has cache: true");
}

struct server_config *server_config_new(const char *source, struct diagnostics *diagnostics)
{
    struct server_config *config = must(calloc(1, sizeof *config));
    struct position position = {.source = must(arena_string(&config->arena, slice_of(source)))};
    schema_init(&server_schema, &(struct decoder){&config->arena, .diagnostics = diagnostics},
                position, config);
    config->unmatched = route_config_unmatched;
    config->holders = 1;
    return config;
}

void server_config_decode(struct server_config *config, struct slice yaml,
                          struct diagnostics *diagnostics)
{
    AT_EXIT(arena_release) struct arena tree = {0};
    struct decoder decoder = {&config->arena, diagnostics, &config->defaults.section};
    const struct node *root = include_parse(config->section.position.source, yaml, &tree, &decoder);
    if (!root)
        return;
    if (file_kind_of(root) == FILE_KIND_WORKLOAD) {
        diagnostics_error(diagnostics, root->position,
                          "this is a workload, not a configuration: run it with weft load -f");
        return;
    }
    config->section.position = root->position;
    schema_decode(&decoder, root, config);
    route_inherit_for_unmatched(&decoder, &config->unmatched);
    foreign_variables_warn(root, diagnostics);
    config->admin.given = GIVEN(&config->admin, address);
}

void server_config_read(struct server_config *config, struct diagnostics *diagnostics)
{
    TEXT(yaml);
    if (document_read(config->section.position.source, &yaml, diagnostics))
        server_config_decode(config, text_slice(&yaml), diagnostics);
}

struct server_config *server_config_finish(struct server_config *config,
                                           struct diagnostics *diagnostics)
{
    struct decoder decoder = {&config->arena, .diagnostics = diagnostics};
    server_config_resolve(config, &decoder);
    acme_config_resolve(config, &decoder);
    tracing_config_resolve(&config->tracing, &decoder);
    check_addresses(config, diagnostics);
    if (diagnostics->error_count > 0) {
        server_config_free(config);
        return NULL;
    }
    resolve_cache(config, diagnostics);
    hidden_routes_warn(config, diagnostics);
    exposed_secrets_warn(config, diagnostics);
    loops_warn(config, diagnostics);
    return config;
}

struct server_config *server_config_load(const char *path, struct diagnostics *diagnostics)
{
    struct server_config *config = server_config_new(path, diagnostics);
    server_config_read(config, diagnostics);
    return server_config_finish(config, diagnostics);
}

void server_config_check_change(const struct server_config *running,
                                const struct server_config *next, struct diagnostics *diagnostics)
{
    const struct admin_address *old_admin = &running->admin.address, *admin = &next->admin.address;
    const struct {
        const char *name;
        struct position position;
        bool is_same;
    } settings[] = {
        {"workers", POSITION_OF(next, workers), running->workers == next->workers},
        {"max_connections", POSITION_OF(next, max_connections),
         running->max_connections == next->max_connections},
        {"user", POSITION_OF(next, user),
         strcmp(running->user ? running->user : "", next->user ? next->user : "") == 0},
        {"the admin address", POSITION_OF(&next->admin, address),
         old_admin->enabled == admin->enabled &&
             location_equals(&old_admin->location, &admin->location)},
    };
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (!settings[i].is_same)
            diagnostics_error(diagnostics, settings[i].position, "a change of %s " NEEDS_RESTART,
                              settings[i].name);
}

struct server_config *server_config_share(struct server_config *config)
{
    config->holders++;
    return config;
}

void server_config_free(struct server_config *config)
{
    if (!config || --config->holders > 0)
        return;
    arena_release(&config->arena);
    free(config);
}

void server_config_write_reference(struct text *page)
{
    schema_write_reference(&server_schema, page);
}
