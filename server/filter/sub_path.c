/* Runs an application that believes it is at / under the route's prefix. The path_rewrite filter
 * has taken the prefix off. This one names it to the application, and puts it back into the paths
 * that the response's headers hold. */
#include "server/filter/filters.h"

#include "base/memory.h"
#include "base/strings/percent.h"
#include "base/strings/span.h"
#include "server/variable/matched_prefix.h"

#define FORWARDED_PREFIX SLICE("X-Forwarded-Prefix")

struct sub_path {
    struct filter filter;
    const struct slice *prefixes; /* the route's, as a URL has them, with no slash at the end */
    const struct upstream_config *upstreams; /* all that the configuration has */
};

/* Where one request has found the application. */
struct mount {
    const struct sub_path *sub_path;
    struct exchange *exchange;
    struct matched_prefix matched;
    struct slice prefix;
    struct slice announced; /* after the prefix that a trusted proxy has taken off, if any */
};

static int find_mount(const struct filter *filter, struct exchange *exchange, struct mount *mount)
{
    *mount = (struct mount){(const struct sub_path *)filter, .exchange = exchange};
    TRY(matched_prefix_find(exchange, &mount->matched));
    mount->announced = mount->prefix = mount->sub_path->prefixes[mount->matched.index];
    struct slice outer = http_fields_find(&exchange->original.fields, FORWARDED_PREFIX);
    if (slice_starts_with(outer, SLICE("/")))
        mount->announced = ARENA_JOIN(exchange->arena, slice_chop(outer, '/'), mount->prefix);
    return mount->announced.data ? 0 : -ENOMEM;
}

static bool asks_for_page(const struct http_head *request)
{
    return !request->upgrades && (slice_equals(request->method, SLICE("GET")) ||
                                  slice_equals(request->method, SLICE("HEAD")));
}

/* From /wiki, a browser would resolve the page's relative links outside the prefix. */
static int redirect_to_slash(const struct mount *mount)
{
    struct exchange *exchange = mount->exchange;
    struct slice location =
        ARENA_JOIN(exchange->arena, mount->prefix, SLICE("/"), mount->matched.query);
    if (!location.data)
        return -ENOMEM;
    TRY(percent_encode(&location, PERCENT_URL, exchange->arena));
    struct http_head response = {.status = 308};
    TRY(http_fields_add(&response.fields, exchange->arena, SLICE("Location"), location));
    TRY(exchange_respond(exchange, &response, TEXT_PLAIN, SLICE("")));
    return FILTER_ANSWERED;
}

static int on_request(const struct filter *filter, struct exchange *exchange)
{
    struct mount mount;
    TRY(find_mount(filter, exchange, &mount));
    if (mount.prefix.size == 0)
        return FILTER_CONTINUE;
    if (mount.matched.rest.size == 0 && asks_for_page(&exchange->request))
        return redirect_to_slash(&mount);
    http_fields_remove_named(&exchange->request.fields, FORWARDED_PREFIX);
    return http_fields_add(&exchange->request.fields, exchange->arena, FORWARDED_PREFIX,
                           mount.announced);
}

/* Replaces `part` of `*value`. */
static int replace(const struct mount *mount, struct slice *value, struct slice part,
                   struct slice with)
{
    size_t start = (size_t)(part.data - value->data);
    *value = ARENA_JOIN(mount->exchange->arena, slice_first(*value, start), with,
                        slice_after(*value, start + part.size));
    return value->data && with.data ? 0 : -ENOMEM;
}

static bool is_under(struct slice target, struct slice prefix)
{
    return slice_starts_with(target, prefix) &&
           span_until(slice_after(target, prefix.size), "/?#;") == 0;
}

/* An application that honours X-Forwarded-Prefix has put it there already. */
static bool has_prefix(const struct mount *mount, struct slice target)
{
    return is_under(target, mount->prefix) || is_under(target, mount->announced);
}

static struct slice without_default_port(struct slice authority)
{
    const char *colon = authority.size ? memrchr(authority.data, ':', authority.size) : NULL;
    struct slice port =
        slice_after(authority, colon ? (size_t)(colon - authority.data) : authority.size);
    bool is_default = slice_equals(port, SLICE(":80")) || slice_equals(port, SLICE(":443"));
    return slice_first(authority, authority.size - (is_default ? port.size : 0));
}

static bool same_authority(struct slice a, struct slice b)
{
    return slice_equals_ignoring_case(without_default_port(a), without_default_port(b));
}

static bool has_server(const struct upstream_config *upstream, struct slice authority)
{
    for (size_t i = 0; i < upstream->servers.count; i++)
        if (same_authority(authority, slice_of(upstream->servers.items[i].url.authority)))
            return true;
    return false;
}

/* Whether it is a name by which weft reaches the application. */
static bool is_internal(const struct mount *mount, struct slice authority)
{
    const struct exchange *exchange = mount->exchange;
    const struct route_config *route = exchange->route->config;
    const struct upstream_config *upstreams = mount->sub_path->upstreams;
    const char *server = exchange->outcome.server_name;
    if (!server && !exchange->outcome.cache_status)
        return false;
    bool found =
        same_authority(authority, exchange->request.authority) ||
        (server && same_authority(authority, slice_of(server))) ||
        (route->split.count == 0 && has_server(&upstreams[route->upstream_index], authority));
    for (size_t i = 0; i < route->split.count && !found; i++)
        found = has_server(&upstreams[route->split.items[i].upstream_index], authority);
    return found;
}

/* `url` is part of `*value`, and `start` is the size of its scheme and slashes. An internal origin
 * is dropped, since the client could not reach it. */
static int mend_absolute(const struct mount *mount, struct slice *value, struct slice url,
                         size_t start)
{
    struct slice rest = slice_after(url, start);
    struct slice authority = slice_first(rest, span_until(rest, "/?#"));
    struct slice origin = slice_first(url, start + authority.size);
    struct slice target = slice_after(url, origin.size);
    bool is_public = same_authority(authority, mount->exchange->original.authority);
    if (!is_public && !is_internal(mount, authority))
        return 0;
    return replace(mount, value, origin,
                   ARENA_JOIN(mount->exchange->arena, is_public ? origin : SLICE(""),
                              has_prefix(mount, target) ? SLICE("") : mount->prefix,
                              slice_starts_with(target, SLICE("/")) ? SLICE("") : SLICE("/")));
}

/* A relative reference is right as it is, unless it would leave the prefix: by more .. than the
 * application's path is deep, or because the request was for the bare prefix. */
static int mend_relative(const struct mount *mount, struct slice *value, struct slice url)
{
    size_t slashes = 0, climbs = 0;
    for (size_t i = 0; i < mount->matched.rest.size; i++)
        slashes += mount->matched.rest.data[i] == '/';
    struct slice rest = url;
    for (; is_under(rest, SLICE("..")); climbs++)
        rest = slice_after(rest, slice_starts_with(rest, SLICE("../")) ? 3 : 2);
    if (climbs < slashes || span_until(url, "?#") == 0)
        return 0;
    return replace(mount, value, slice_first(url, url.size - rest.size),
                   ARENA_JOIN(mount->exchange->arena, mount->prefix, SLICE("/")));
}

static int mend_url(const struct mount *mount, struct slice *value, struct slice url)
{
    static const struct slice starts[] = {SLICE_INIT("https://"), SLICE_INIT("http://"),
                                          SLICE_INIT("//")};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (slice_equals_ignoring_case(slice_first(url, starts[i].size), starts[i]))
            return mend_absolute(mount, value, url, starts[i].size);
    if (slice_starts_with(url, SLICE("/")))
        return has_prefix(mount, url) ? 0
                                      : replace(mount, value, slice_first(url, 0), mount->prefix);
    bool has_scheme = span_until(url, ":") < span_until(url, "/?#");
    return has_scheme ? 0 : mend_relative(mount, value, url);
}

/* As in `5; url=/a`, where "url=" and quotes are optional. */
static int mend_refresh(const struct mount *mount, struct slice *value)
{
    struct slice url = slice_trim(slice_after(*value, span_until(*value, ";,") + 1)), rest = url;
    if (slice_equals_ignoring_case(slice_trim(slice_split(&rest, '=')), SLICE("url")))
        url = slice_trim(rest);
    if (url.size > 0 && strchr("'\"", url.data[0]))
        url = slice_chop(slice_after(url, 1), url.data[0]);
    return url.size > 0 ? mend_url(mount, value, url) : 0;
}

/* Of several paths the last counts. A browser refuses a __Host- cookie whose path is not /. */
static int mend_cookie(const struct mount *mount, struct slice *value)
{
    struct slice rest = *value, path = SLICE(""), host_only = SLICE("__Host-");
    if (slice_equals_ignoring_case(slice_first(slice_split(&rest, ';'), host_only.size), host_only))
        return 0;
    while (rest.size > 0) {
        struct slice attribute = slice_split(&rest, ';');
        if (slice_equals_ignoring_case(slice_trim(slice_split(&attribute, '=')), SLICE("Path")))
            path = slice_trim(attribute);
    }
    if (!slice_starts_with(path, SLICE("/")) || has_prefix(mount, path))
        return 0;
    return replace(mount, value, slice_first(path, path.size == 1), mount->prefix);
}

/* What an earlier filter answers, such as a redirect to a login page, is not the application's. */
static bool has_reached_application(const struct exchange *exchange)
{
    return exchange->request.target.data &&
           exchange->request.target.data != exchange->original.target.data;
}

static int on_response(const struct filter *filter, struct exchange *exchange,
                       struct http_head *response)
{
    if (!has_reached_application(exchange))
        return 0;
    struct mount mount;
    TRY(find_mount(filter, exchange, &mount));
    for (uint32_t i = 0; mount.prefix.size > 0 && i < response->fields.count; i++) {
        struct slice name = response->fields.items[i].name, value = response->fields.items[i].value;
        if (slice_equals_ignoring_case(name, SLICE("Location")) ||
            slice_equals_ignoring_case(name, SLICE("Content-Location")))
            TRY(mend_url(&mount, &value, value));
        else if (slice_equals_ignoring_case(name, SLICE("Refresh")))
            TRY(mend_refresh(&mount, &value));
        else if (slice_equals_ignoring_case(name, SLICE("Set-Cookie")))
            TRY(mend_cookie(&mount, &value));
        response->fields.items[i].value = value;
    }
    return 0;
}

const struct filter *sub_path_filter(struct route_builder *builder)
{
    const struct match_config *match = &builder->config->match;
    if (!builder->config->sub_path)
        return NULL;
    struct slice *prefixes =
        must(arena_array(builder->arena, match->prefixes.count, sizeof *prefixes));
    for (size_t i = 0; i < match->prefixes.count; i++) {
        TEXT(encoded);
        text_add_percent_encoded(&encoded, slice_chop(slice_of(match->prefixes.items[i]), '/'),
                                 PERCENT_NORMAL_PATH);
        prefixes[i] = slice_of(must(arena_string(builder->arena, text_slice(&encoded))));
    }
    struct filter hooks = {.on_request = on_request, .on_response = on_response};
    return &ROUTE_NEW(builder, struct sub_path, hooks, prefixes, builder->server->upstreams.items)
                ->filter;
}
