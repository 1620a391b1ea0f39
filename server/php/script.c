#include "server/php/script.h"

#include "base/strings/url_path.h"
#include "http/fastcgi/cgi.h"
#include "server/php/cgi_client.h"
#include "server/request/route.h"
#include "server/variable/matched_prefix.h"
#include "server/variable/variable.h"

/* Leaves `*start` alone unless the target's path is something and then `rest`. */
static int find_start(struct exchange *exchange, struct slice target, struct slice rest,
                      struct slice *start)
{
    struct slice raw = slice_split(&target, '?');
    if (raw.size <= rest.size || !slice_equals(slice_after(raw, raw.size - rest.size), rest))
        return 0;
    char *storage = arena_allocate(exchange->arena, 2 * raw.size);
    if (!storage)
        return -ENOMEM;
    struct path path;
    if (path_normalise(slice_first(raw, raw.size - rest.size), exchange->match.path_interpretation,
                       storage, &path) == 0)
        *start = slice_percent_decode(slice_chop(path.text, '/'), storage + raw.size);
    return 0;
}

int php_prefix_find(struct exchange *exchange, struct php_prefix *prefix)
{
    const struct route_config *route = exchange->route->config;
    *prefix = (struct php_prefix){SLICE(""), SLICE("")};
    if (route->match.prefixes.count == 0 || GIVEN(route, rewrite))
        return 0;
    struct matched_prefix matched;
    TRY(matched_prefix_find(exchange, &matched));
    TRY(find_start(exchange, exchange->original.target, matched.rest, &prefix->in_url));
    return find_start(exchange, exchange->request.target, matched.rest, &prefix->in_root);
}

/* Applications find their own URL by comparing SCRIPT_NAME with REQUEST_URI, so both are as the
 * client sees them. */
static int find_script_name(struct exchange *exchange, struct slice path, struct slice *name)
{
    struct php_prefix prefix;
    TRY(php_prefix_find(exchange, &prefix));
    struct slice rest = slice_after(path, prefix.in_root.size);
    bool is_under_prefix =
        slice_starts_with(path, prefix.in_root) && slice_starts_with(rest, SLICE("/"));
    *name = is_under_prefix ? ARENA_JOIN(exchange->arena, prefix.in_url, rest) : path;
    return 0;
}

static int set_params(struct exchange *exchange, struct http_fields *variables)
{
    const struct php_config *config = &exchange->route->config->php;
    for (size_t i = 0; i < config->params.count; i++) {
        const struct php_parameter *parameter = &config->params.items[i];
        struct slice value;
        /* A line break from the client would add a setting to PHP_VALUE. */
        TRY(text_template_render(&parameter->value, exchange, ESCAPE_FOR_HEADER, &value));
        TRY(cgi_set(variables, exchange->arena, parameter->name, value.size ? value : SLICE("")));
    }
    return 0;
}

int php_script_describe(const struct php_script *script, struct exchange *exchange)
{
    struct arena *arena = exchange->arena;
    struct http_fields *variables = cgi_describe_client(exchange);
    if (!variables)
        return -ENOMEM;
    struct slice name;
    TRY(find_script_name(exchange, script->path, &name));
    TRY(cgi_set(variables, arena, "SCRIPT_NAME", name));
    TRY(cgi_set(variables, arena, "SCRIPT_FILENAME",
                ARENA_JOIN(arena, slice_chop(script->root, '/'), script->path)));
    if (script->path_info.size > 0)
        TRY(cgi_set(variables, arena, "PATH_INFO", script->path_info));
    TRY(cgi_set(variables, arena, "DOCUMENT_ROOT", script->root));
    TRY(cgi_set(variables, arena, "DOCUMENT_URI", ARENA_JOIN(arena, name, script->path_info)));
    TRY(cgi_set(variables, arena, "REQUEST_URI", exchange->original.target));
    /* php-cgi runs nothing without it. */
    TRY(cgi_set(variables, arena, "REDIRECT_STATUS", SLICE("200")));
    return set_params(exchange, variables);
}
