#include "server/routing/router.h"

#include "base/strings/url_path.h"

/* The search under one interpretation of the path. */
struct search {
    const struct router *router;
    const struct route_query *query;
    struct slice path;
    size_t earliest;   /* of the routes that were not ruled out */
    bool is_undecided; /* whether that one matches */
};

static bool reads_path(const struct match_config *match)
{
    return match->path || match->prefix || match->regex;
}

void router_init(struct router *router, const struct server_config *config, struct arena *arena)
{
    const struct match_config *first = &config->routes.items->match;
    *router = (struct router){config->routes.items, config->routes.count,
                              .first_takes_all = !(reads_path(first) || first->hosts.count ||
                                                   first->methods.count || first->headers.count ||
                                                   first->scheme || first->listener)};
    for (size_t i = 0; i < router->count; i++)
        router->reads_paths |= reads_path(&router->routes[i].match);
    route_index_init(&router->index, config, arena);
}

static bool has_method(const struct match_config *match, struct slice method)
{
    for (size_t i = 0; i < match->methods.count; i++)
        if (slice_equals(method, slice_of(match->methods.items[i])))
            return true;
    return match->methods.count == 0;
}

/* Each test gives 1, 0, or a negative code if it cannot tell. */
static int test_value(const struct header_condition *condition, struct slice value)
{
    if (condition->regex)
        return regex_find(condition->regex, value);
    return !condition->equals || slice_equals(value, slice_of(condition->equals));
}

static int test_header(const struct header_condition *condition, const struct http_fields *fields)
{
    struct slice name = slice_of(condition->name);
    int found = 0;
    struct slice value;
    for (uint32_t index = 0; !found && (value = http_fields_next(fields, name, &index)).data;)
        found = test_value(condition, value);
    return condition->present ? found : !found;
}

/* What the index does not cover. */
static int test_route(const struct match_config *match, const struct search *search)
{
    const struct route_query *query = search->query;
    int holds = (!match->listener || match->listener_index == query->listener_index) &&
                match->scheme != (query->secure ? SCHEME_HTTP : SCHEME_HTTPS) &&
                has_method(match, query->request->method);
    for (size_t i = 0; i < match->headers.count && holds > 0; i++)
        holds = test_header(&match->headers.items[i], &query->request->fields);
    return holds > 0 && match->regex ? regex_find(match->regex, search->path) : holds;
}

static void consider(const struct candidate *candidate, void *argument)
{
    struct search *search = argument;
    for (; candidate && candidate->route < search->earliest; candidate = candidate->next) {
        int holds = test_route(&search->router->routes[candidate->route].match, search);
        if (holds) {
            search->earliest = candidate->route;
            search->is_undecided = holds < 0;
        }
    }
}

static struct slice host_of(const struct http_head *request)
{
    struct slice host = http_authority_host(request->authority);
    return slice_starts_with(host, SLICE("[")) ? (struct slice){host.data + 1, host.size - 2}
                                               : host;
}

static int refuse(struct route_choice *choice, const char *cause)
{
    choice->cause = cause;
    return -ERROR_MALFORMED;
}

static bool forbids_path(const struct router *router, size_t index)
{
    const struct route_config *route = &router->routes[index];
    return index < router->count && route->action == ROUTE_RESPOND &&
           route->respond.status >= 400 && reads_path(&route->match);
}

/* Between the routes of two interpretations. */
static bool outranks(const struct router *router, size_t route, size_t other)
{
    bool forbids = forbids_path(router, route);
    return forbids == forbids_path(router, other) ? route < other : forbids;
}

static int try_interpretation(const struct router *router, const struct route_query *query,
                              struct slice path, unsigned interpretation,
                              struct route_choice *choice)
{
    struct search search = {router, query, path, .earliest = router->count};
    struct slice host = router->index.hosts ? host_of(query->request) : SLICE("");
    route_index_search(&router->index, host, path, consider, &search);
    if (search.is_undecided)
        return refuse(choice, "A route's regex takes too much work on this request");
    if (interpretation == 0 || outranks(router, search.earliest, choice->route))
        *choice = (struct route_choice){search.earliest, .interpretation = interpretation};
    return 0;
}

/* weft cannot know how the upstream reads the path, so it tries every way that could differ. */
static int try_all_interpretations(const struct router *router, const struct route_query *query,
                                   struct slice raw, struct route_choice *choice)
{
    char *storage = arena_allocate(query->arena, raw.size);
    if (!storage)
        return -ENOMEM;
    for (unsigned interpretation = 0, ambiguities = 0; interpretation < PATH_INTERPRETATIONS;
         interpretation++) {
        if (interpretation & ~ambiguities)
            continue;
        struct path path;
        if (path_normalise(raw, interpretation, storage, &path) < 0)
            return refuse(choice, path.cause);
        ambiguities |= path.ambiguities;
        TRY(try_interpretation(router, query, path.text, interpretation, choice));
    }
    return 0;
}

int router_choose(const struct router *router, const struct route_query *query,
                  struct route_choice *choice)
{
    struct slice target = query->request->target;
    bool has_path = router->reads_paths && slice_starts_with(target, SLICE("/"));
    struct slice raw = has_path ? slice_split(&target, '?') : SLICE("");
    return LIKELY(path_is_plain(raw)) ? try_interpretation(router, query, raw, 0, choice)
                                      : try_all_interpretations(router, query, raw, choice);
}
