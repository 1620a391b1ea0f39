/* Changes the path that the handler sees: `strip_prefix` and `replace_prefix`. */
#include "server/filter/filters.h"

#include "base/strings/url_path.h"

static size_t count_segments(const char *path)
{
    size_t count = 0;
    for (; *path; path++)
        count += path[0] == '/' && path[1];
    return count;
}

static int replace_prefix(const struct filter *filter, struct exchange *exchange)
{
    (void)filter;
    const struct route_config *route = exchange->route->config;
    struct slice target = exchange->request.target, query = target;
    struct slice raw = slice_split(&query, '?');
    char *storage = arena_allocate(exchange->arena, raw.size);
    if (!storage)
        return -ENOMEM;
    struct slice rest = SLICE(""), start = slice_of(route->replace_prefix);
    if (route->match.prefix)
        rest = path_after(raw, exchange->match.path_interpretation, storage,
                          count_segments(route->match.prefix));
    if (slice_starts_with(rest, SLICE("/")) && start.data[start.size - 1] == '/')
        start.size--;
    target = ARENA_JOIN(exchange->arena, start, rest, slice_after(target, raw.size));
    if (!target.data)
        return -ENOMEM;
    exchange->request.target = target;
    return 0;
}

const struct filter *path_rewrite_filter(struct route_builder *builder)
{
    static const struct filter filter = {.on_request = replace_prefix};
    return builder->config->replace_prefix ? &filter : NULL;
}
