#include "server/routing/router.h"

#include "base/strings/url_path.h"

/* A request can be read in several ways, which may lead to several routes. The strictest wins. */
enum strictness { OPEN, GUARDED, BLOCKING };

/* Each part of a path that may be a script costs a search. */
enum { SCRIPT_LIMIT = 8 };

struct search {
    const struct router *router;
    struct trial trial;
    struct route_choice *choice; /* the best so far */
    enum strictness strictness;  /* of that */
    bool is_contested;           /* another route is as strict, but admits other clients */

    /* Under the interpretation of the path that is in hand. */
    unsigned interpretation;
    size_t earliest;       /* of the routes that match however the request is read */
    int error;             /* if it cannot be told whether that one does */
    size_t earliest_maybe; /* of those that match only in some readings */
};

static bool reads_path(const struct match_config *match)
{
    return match->paths.count || match->prefixes.count || match->regex;
}

static bool reads_values(const struct match_config *match)
{
    return match->parameters.count || match->cookies.count;
}

static bool takes_all(const struct match_config *match)
{
    return !(reads_path(match) || reads_values(match) || match->hosts.count ||
             match->methods.count || match->headers.count || match->clients.count ||
             match->scheme || match->listener);
}

void router_init(struct router *router, const struct server_config *config, struct arena *arena)
{
    *router = (struct router){config->routes.items, config->routes.count,
                              .first_takes_all = config->routes.count > 0 &&
                                                 takes_all(&config->routes.items->match)};
    for (size_t i = 0; i < router->count; i++)
        router->reads_paths |= reads_path(&router->routes[i].match);
    route_index_init(&router->index, config, arena);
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

/* A route that refuses whatever is left does not count for an ambiguous path, nor for ambiguous
 * values if it only stands for "not found". */
static enum strictness strictness_of(const struct search *search, size_t index)
{
    if (index >= search->router->count)
        return OPEN;
    const struct route_config *route = &search->router->routes[index];
    bool has_maybes = search->earliest_maybe < search->earliest;
    if (route->action == ROUTE_RESPOND && route->respond.status >= 400 &&
        (reads_path(&route->match) || reads_values(&route->match) ||
         (has_maybes && route->respond.status != 404)))
        return BLOCKING;
    return GIVEN(route, allow) || route->deny.count || GIVEN(route, auth) ? GUARDED : OPEN;
}

static bool same_ranges(const struct ip_range *a, const struct ip_range *b, size_t count)
{
    return count == 0 || memcmp(a, b, count * sizeof *a) == 0;
}

static bool admit_the_same(const struct route_config *a, const struct route_config *b)
{
    return a->auth.section.digest == b->auth.section.digest && GIVEN(a, allow) == GIVEN(b, allow) &&
           a->allow.count == b->allow.count && a->deny.count == b->deny.count &&
           same_ranges(a->allow.items, b->allow.items, a->allow.count) &&
           same_ranges(a->deny.items, b->deny.items, a->deny.count);
}

/* Some reading of the request leads to this route. */
static void weigh(struct search *search, size_t route)
{
    const struct route_config *routes = search->router->routes;
    enum strictness strictness = strictness_of(search, route);
    if (strictness == GUARDED && search->strictness == GUARDED)
        search->is_contested |= !admit_the_same(&routes[route], &routes[search->choice->route]);
    if (strictness == search->strictness ? route < search->choice->route
                                         : strictness > search->strictness) {
        *search->choice = (struct route_choice){route, .interpretation = search->interpretation};
        search->strictness = strictness;
    }
}

static void consider(const struct candidate *candidate, void *argument)
{
    struct search *search = argument;
    for (; candidate && candidate->route < search->earliest; candidate = candidate->next) {
        int holds =
            conditions_test(&search->trial, &search->router->routes[candidate->route].match);
        if (holds == HOLDS_MAYBE) {
            search->earliest_maybe = MIN(search->earliest_maybe, candidate->route);
        } else if (holds) {
            search->earliest = candidate->route;
            search->error = MIN(holds, 0);
        }
    }
}

static void weigh_maybes(const struct candidate *candidate, void *argument)
{
    struct search *search = argument;
    for (; candidate && candidate->route < search->earliest; candidate = candidate->next)
        if (conditions_test(&search->trial, &search->router->routes[candidate->route].match))
            weigh(search, candidate->route);
}

static int try_interpretation(struct search *search, struct slice path, unsigned interpretation)
{
    const struct router *router = search->router;
    search->trial.path = path;
    search->interpretation = interpretation;
    search->earliest = search->earliest_maybe = router->count;
    struct slice host = router->index.hosts ? host_of(search->trial.query->request) : SLICE("");
    route_index_search(&router->index, host, path, consider, search);
    if (UNLIKELY(search->error))
        return search->error == -ENOMEM
                   ? -ENOMEM
                   : refuse(search->choice, "A route's regex takes too much work on this request");
    if (UNLIKELY(search->earliest_maybe < search->earliest))
        route_index_search(&router->index, host, path, weigh_maybes, search);
    weigh(search, search->earliest);
    return 0;
}

/* weft cannot know how the upstream reads the path, so it tries every way that could differ. */
static int try_all_interpretations(struct search *search, struct slice raw)
{
    char *storage = arena_allocate(search->trial.query->arena, raw.size);
    if (!storage)
        return -ENOMEM;
    for (unsigned interpretation = 0, ambiguities = 0; interpretation < PATH_INTERPRETATIONS;
         interpretation++) {
        if (interpretation & ~ambiguities)
            continue;
        struct path path;
        if (path_normalise(raw, interpretation, storage, &path) < 0)
            return refuse(search->choice, path.cause);
        ambiguities |= path.ambiguities;
        TRY(try_interpretation(search, path.text, interpretation));
    }
    return 0;
}

static int weigh_script(struct search *search, struct slice script)
{
    struct route_choice choice = {.route = search->router->count};
    struct search own = {search->router, {.query = search->trial.query}, .choice = &choice};
    int result = try_interpretation(&own, script, 0);
    if (result < 0)
        return result == -ENOMEM ? result : refuse(search->choice, choice.cause);
    if (own.strictness > OPEN && choice.route < search->choice->route) {
        search->interpretation = 0;
        search->is_contested |= own.is_contested;
        weigh(search, choice.route);
    }
    return 0;
}

/* A `php` route runs /a.php for /a.php/b, so an earlier route that guards /a.php has its say. */
static int try_scripts(struct search *search, struct slice raw)
{
    char *storage = arena_allocate(search->trial.query->arena, raw.size);
    if (!storage)
        return -ENOMEM;
    struct path path;
    if (path_normalise(raw, 0, storage, &path) < 0)
        return refuse(search->choice, path.cause);
    for (size_t end = 1, count = 0; end < path.text.size; end++) {
        struct slice start = slice_first(path.text, end);
        if (path.text.data[end] != '/' || !php_is_script_name(start))
            continue;
        if (++count > SCRIPT_LIMIT)
            return refuse(search->choice, "The path has too many parts that end in .php");
        TRY(weigh_script(search, start));
    }
    return 0;
}

static bool runs_scripts(const struct router *router, size_t route)
{
    return route < router->count && router->routes[route].action == ROUTE_PHP;
}

static struct slice raw_path_of(const struct router *router, const struct route_query *query)
{
    struct slice target = query->request->target;
    bool has_path = router->reads_paths && slice_starts_with(target, SLICE("/"));
    return has_path ? slice_split(&target, '?') : SLICE("");
}

int router_choose(const struct router *router, const struct route_query *query,
                  struct route_choice *choice)
{
    *choice = (struct route_choice){.route = router->count};
    struct search search = {router, {.query = query}, .choice = choice};
    struct slice raw = raw_path_of(router, query);
    TRY(LIKELY(path_is_plain(raw)) ? try_interpretation(&search, raw, 0)
                                   : try_all_interpretations(&search, raw));
    if (UNLIKELY(runs_scripts(router, choice->route)) && raw.size > 0)
        TRY(try_scripts(&search, raw));
    if (UNLIKELY(search.is_contested) && search.strictness == GUARDED)
        return refuse(choice,
                      "The request is ambiguous, and fits routes with different access rules");
    return 0;
}

static bool has_host(const struct match_config *match, struct slice host)
{
    for (size_t i = 0; i < match->hosts.count; i++) {
        struct slice pattern = slice_of(match->hosts.items[i]), end = host;
        if (pattern.data[0] == '*') {
            pattern = slice_after(pattern, 1);
            end = slice_after(host, host.size - MIN(pattern.size, host.size));
        }
        if (slice_equals_ignoring_case(end, pattern))
            return true;
    }
    return match->hosts.count == 0;
}

int router_explain(const struct router *router, const struct route_query *query,
                   const struct route_choice *choice, size_t route, struct mismatch *mismatch)
{
    const struct match_config *match = &router->routes[route].match;
    struct slice raw = raw_path_of(router, query);
    char *storage = arena_allocate(query->arena, raw.size);
    if (!storage)
        return -ENOMEM;
    struct path path;
    TRY(path_normalise(raw, choice->interpretation, storage, &path));

    struct trial trial = {query, .path = path.text};
    if (!has_host(match, host_of(query->request)))
        trial.mismatch.key = MATCH_HOST;
    else if (match->paths.count && !match_has_path(match, path.text))
        trial.mismatch.key = MATCH_PATH;
    else if (match->prefixes.count && match_find_prefix(match, path.text) < 0)
        trial.mismatch.key = MATCH_PREFIX;
    else if (conditions_test(&trial, match) == -ENOMEM)
        return -ENOMEM;
    *mismatch = trial.mismatch;
    return 0;
}
