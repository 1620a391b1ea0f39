/* The parts of an input are a configuration, and then a host and a target for it to route. */
#include "server/routing/router.h"
#include "tests/fuzz/files.h"
#include "tests/fuzz/target.h"

static void check_headers(const struct header_rule *headers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        REQUIRE(*headers[i].name && is_printable(slice_of(headers[i].name), "") &&
                !strpbrk(headers[i].name, " :") &&
                is_field_value(slice_trim(headers[i].value.tail)));
}

static void check_rules(const struct header_rules *rules)
{
    check_headers(rules->set.items, rules->set.count);
    check_headers(rules->add.items, rules->add.count);
}

/* What a server relies on without looking again. */
static void check_route(const struct server_config *config, const struct route_config *route)
{
    REQUIRE(route->name);
    REQUIRE(!route->match.listener || route->match.listener_index < config->listeners.count);
    REQUIRE(route->action != ROUTE_PROXY || route->upstream_index < config->upstreams.count);
    for (size_t i = 0; i < route->split.count; i++)
        REQUIRE(route->split.items[i].upstream_index < config->upstreams.count &&
                route->total_weight > 0);
    REQUIRE(route->respond.status >= 200 && route->respond.status <= 599);
    check_headers(route->respond.headers.items, route->respond.headers.count);
    check_rules(&route->headers.request);
    check_rules(&route->headers.response);
    const char *prefix = route->replace_prefix;
    REQUIRE(!prefix ||
            (*prefix == '/' && is_printable(slice_of(prefix), "") && !strchr(prefix, ' ')));
}

static void route_request(const struct server_config *config, const struct http_head *request)
{
    AT_EXIT(arena_release) struct arena arena = {0};
    struct router router;
    struct route_choice choice = {0};
    router_init(&router, config, &arena);
    int result = router_choose(&router, &(struct route_query){request, .arena = &arena}, &choice);
    REQUIRE(result == 0 ? choice.route <= router.count : choice.cause != NULL);
}

void fuzz_configuration(struct slice input)
{
    files_offer("/etc/weft/weft.yaml", take_part(&input));
    files_offer("/etc/weft/hosts", SLICE(""));
    DIAGNOSTICS(diagnostics);
    struct server_config *config = server_config_load("/etc/weft/weft.yaml", &diagnostics);
    check_mistakes(&diagnostics);
    REQUIRE(!config == (diagnostics.error_count > 0));
    if (!config)
        return;

    REQUIRE(config->listeners.count > 0 && config->routes.count > 0);
    for (size_t i = 0; i < config->upstreams.count; i++)
        REQUIRE(config->upstreams.items[i].servers.count > 0);
    for (size_t i = 0; i < config->routes.count; i++)
        check_route(config, &config->routes.items[i]);
    struct slice host = take_part(&input);
    if (http_authority_is_valid(host))
        route_request(config, &(struct http_head){SLICE("GET"), input, .authority = host});
    server_config_free(config);
}
