/* Sends the client elsewhere, as the route's `redirect` says. */
#include "server/handler/handlers.h"

#include "base/strings/percent.h"

#include <inttypes.h>

static int add_origin(struct text *location, struct exchange *exchange)
{
    const struct redirect_config *config = &exchange->route->config->redirect;
    bool secure = config->scheme ? config->scheme == SCHEME_HTTPS : exchange->forwarding.secure;
    struct slice authority = exchange->request.authority;
    text_add(location, secure ? SLICE("https://") : SLICE("http://"));
    if (config->host)
        text_format(location, strchr(config->host, ':') ? "[%s]" : "%s", config->host);
    else if (!http_authority_is_valid(authority))
        return exchange_fail(exchange, FAILURE_BAD_REQUEST, "There is no host to redirect to");
    else if (config->port || secure != exchange->forwarding.secure)
        text_add(location, http_authority_host(authority));
    else
        text_add(location, authority);
    if (config->port && config->port != (secure ? 443 : 80))
        text_format(location, ":%" PRIu64, config->port);
    return 0;
}

static void add_target(struct text *location, const struct redirect_config *config,
                       struct slice requested)
{
    struct slice query = requested, path = slice_split(&query, '?');
    struct slice fragment = config->target ? slice_of(config->target) : SLICE("");
    if (config->target)
        path = slice_split(&fragment, '#');
    else if (!slice_starts_with(path, SLICE("/")))
        path = SLICE("/");
    /* At the start of a Location, two slashes would bring in a host of the client's choice. */
    while (location->size == 0 && slice_starts_with(path, SLICE("//")))
        path = slice_after(path, 1);
    text_add_percent_encoded(location, path, PERCENT_URL);
    if (query.size && config->keep_query && !memchr(path.data, '?', path.size)) {
        text_add(location, SLICE("?"));
        text_add_percent_encoded(location, query, PERCENT_URL);
    }
    if (fragment.size) {
        text_add(location, SLICE("#"));
        text_add_percent_encoded(location, fragment, PERCENT_URL);
    }
}

static int serve(const struct handler *handler, struct exchange *exchange)
{
    (void)handler;
    const struct redirect_config *config = &exchange->route->config->redirect;
    TEXT(location);
    if (config->scheme || config->host || config->port)
        TRY(add_origin(&location, exchange));
    add_target(&location, config, exchange->request.target);
    if (location.failed)
        return -ENOMEM;

    struct http_head response = {.status = (unsigned)config->status};
    TRY(http_fields_add(&response.fields, exchange->arena, SLICE("Location"),
                        text_slice(&location)));
    return exchange_respond(exchange, &response, TEXT_PLAIN, SLICE(""));
}

const struct handler *redirect_handler(struct route_builder *builder)
{
    (void)builder;
    static const struct handler handler = {serve};
    return &handler;
}
