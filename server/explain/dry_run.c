#include "server/explain/dry_run.h"

#include "server/dispatch/dispatch.h"
#include "server/lifecycle/route_build.h"
#include "server/request/handler.h"

#include <inttypes.h>

/* It stands in for the client's connection, the routes and the handler. */
struct run {
    struct http_channel channel;
    struct site site;
    struct handler handler;
    struct route route;
    struct text *report;
};

static void add_fields(struct text *report, const struct http_head *head)
{
    for (uint32_t i = 0; i < head->fields.count; i++)
        if (head->fields.items[i].known != HTTP_DATE || !head->status)
            text_format(report, "  %.*s: %.*s\n", SLICE_FORMAT(head->fields.items[i].name),
                        SLICE_FORMAT(head->fields.items[i].value));
    if (head->has_length)
        text_format(report, "  Content-Length: %" PRIu64 "\n", head->length);
    if (head->upgrades)
        text_format(report, "  Upgrade: %.*s\n", SLICE_FORMAT(head->protocols));
}

static int describe_response(struct http_channel *channel, const struct http_head *response)
{
    struct text *report = CONTAINER_OF(channel, struct run, channel)->report;
    text_format(report, "\nweft answers by itself:\n  %u %.*s\n", response->status,
                SLICE_FORMAT(http_status_reason(response->status)));
    add_fields(report, response);
    channel->write_ended = true;
    return 0;
}

static int drain(__attribute__((unused)) struct http_channel *channel)
{
    return 0;
}

static void ignore_timeout(__attribute__((unused)) struct http_channel *channel,
                           __attribute__((unused)) uint64_t timeout_ns)
{
}

static void add_upstreams(struct text *report, const struct route_config *config)
{
    if (config->split.count == 0)
        text_format(report, "upstream %s", config->proxy);
    for (size_t i = 0; i < config->split.count; i++)
        text_format(report, "%s %s (weight %" PRIu64 ")", i ? " or" : "upstream",
                    config->split.items[i].upstream, config->split.items[i].weight);
}

static void add_destination(struct text *report, const struct route_config *config)
{
    if (config->action == ROUTE_FILES) {
        text_format(report, "the files in %s", config->files.root);
    } else if (config->action == ROUTE_PHP) {
        text_add(report, SLICE("the PHP application"));
    } else if (config->action == ROUTE_ORIGIN) {
        text_add(report, SLICE("the built-in origin"));
    } else {
        add_upstreams(report, config);
        if (GIVEN(config, files))
            text_format(report, ", unless %s has the file", config->files.root);
    }
}

static int describe_request(const struct handler *handler, struct exchange *exchange)
{
    struct text *report = CONTAINER_OF(handler, struct run, handler)->report;
    const struct http_head *request = &exchange->request;
    text_add(report, SLICE("\nSent to "));
    add_destination(report, exchange->route->config);
    text_format(report, ":\n  %.*s %.*s\n  Host: %.*s\n", SLICE_FORMAT(request->method),
                SLICE_FORMAT(request->target), SLICE_FORMAT(request->authority));
    add_fields(report, request);
    return 0;
}

static struct route *find_route(const struct site *site,
                                __attribute__((unused)) struct exchange *exchange)
{
    return &CONTAINER_OF(site, struct run, site)->route;
}

static void build_route(struct run *run, const struct generation *generation,
                        const struct route *real, struct arena *arena)
{
    DIAGNOSTICS(repeated);
    AT_EXIT(name_map_release) struct name_map shared = {0};
    struct route_builder builder = {.server = generation->config,
                                    .config = run->route.config = real->config,
                                    .route = &run->route,
                                    .arena = arena,
                                    .diagnostics = &repeated,
                                    .shared = &shared};
    route_build_filters(&builder, FILTERS_FOR_DRY_RUN);
    enum route_action action = real->config->action;
    bool answers = action == ROUTE_RESPOND || action == ROUTE_REDIRECT || action == ROUTE_UNMATCHED;
    run->route.handler = answers ? real->handler : &run->handler;
}

void route_dry_run(struct exchange *exchange, const struct generation *generation, size_t route,
                   struct text *report)
{
    static const struct http_codec codec = {
        .write_head = describe_response, .drain = drain, .set_write_timeout = ignore_timeout};
    struct run run = {.channel = {&codec, exchange->arena, .read_ended = true},
                      .site.find_route = find_route,
                      .handler.serve = describe_request,
                      .report = report};
    build_route(&run, generation, &generation->routes[route], exchange->arena);
    if (GIVEN(run.route.config, auth))
        text_add(report, SLICE("\nThe route has auth. This assumes that the request passes it, and "
                               "leaves out what auth adds or removes.\n"));
    if (GIVEN(run.route.config, rate_limit))
        text_add(report,
                 SLICE("\nThe route has a rate_limit. This assumes that it is not reached.\n"));
    if (run.route.config->cache.enabled)
        text_add(report,
                 SLICE("\nThe route has a cache. This assumes that the cache has no answer.\n"));

    route_start_states(&run.route);
    exchange->channel = &run.channel;
    dispatch_request(exchange, &run.site);
    exchange->channel = NULL;
    route_release_states(&run.route);
}
