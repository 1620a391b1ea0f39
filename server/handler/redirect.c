/* Sends the client elsewhere, as the route's `redirect` says. */
#include "server/handler/handlers.h"

#include "base/strings/percent.h"
#include "server/variable/url_template.h"

#include <inttypes.h>

/* The route's port takes the place of one that came with the host. */
static int add_host_of_request(struct text *location, const struct redirect_config *config,
                               struct exchange *exchange)
{
    TEXT(authority);
    TRY(url_template_add_authority(&authority, &config->url.authority, exchange));
    text_add(location,
             config->port ? http_authority_host(text_slice(&authority)) : text_slice(&authority));
    return 0;
}

static int add_origin(struct text *location, struct exchange *exchange)
{
    const struct redirect_config *config = &exchange->route->config->redirect;
    const struct url_template *url = &config->url;
    bool secure = url->scheme ? url->scheme == SCHEME_HTTPS : exchange->forwarding.secure;
    struct slice authority = exchange->request.authority;
    text_add(location, secure ? SLICE("https://") : SLICE("http://"));
    if (url->authority.parts.count > 0)
        TRY(add_host_of_request(location, config, exchange));
    else if (text_template_is_set(&url->authority))
        text_add(location, url->authority.tail);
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

static void add_fixed_target(struct text *location, const struct redirect_config *config,
                             struct slice requested)
{
    struct slice query = requested, path = slice_split(&query, '?');
    struct slice fragment = config->url.target.tail;
    if (text_template_is_set(&config->url.target))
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

static int add_target(struct text *location, const struct redirect_config *config,
                      struct exchange *exchange)
{
    struct slice query = exchange->request.target;
    if (config->to.parts.count == 0 || !text_template_is_set(&config->url.target)) {
        add_fixed_target(location, config, query);
        return 0;
    }
    slice_split(&query, '?');
    TEXT(target);
    TRY(url_template_add_target(&target, &config->url.target,
                                config->keep_query ? query : SLICE(""), exchange));
    text_add_percent_encoded(location, text_slice(&target), PERCENT_URL);
    return 0;
}

static int serve(const struct handler *handler, struct exchange *exchange)
{
    (void)handler;
    const struct redirect_config *config = &exchange->route->config->redirect;
    TEXT(location);
    if (config->url.scheme || text_template_is_set(&config->url.authority) || config->port)
        TRY(add_origin(&location, exchange));
    TRY(add_target(&location, config, exchange));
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
