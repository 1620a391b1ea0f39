#include "server/variable/matched_prefix.h"

#include "base/strings/url_path.h"
#include "server/request/route.h"

static size_t count_segments(const char *path)
{
    size_t count = 0;
    for (; *path; path++)
        count += path[0] == '/' && path[1];
    return count;
}

int matched_prefix_find(struct exchange *exchange, struct matched_prefix *prefix)
{
    const struct match_config *match = &exchange->route->config->match;
    unsigned interpretation = exchange->match.path_interpretation;
    struct slice target = exchange->original.target, query = target;
    struct slice raw = slice_split(&query, '?');
    *prefix = (struct matched_prefix){.rest = SLICE(""), .query = slice_after(target, raw.size)};
    if (match->prefixes.count == 0)
        return 0;

    char *storage = arena_allocate(exchange->arena, raw.size);
    if (!storage)
        return -ENOMEM;
    struct path path;
    if (match->prefixes.count > 1 && path_normalise(raw, interpretation, storage, &path) == 0) {
        long found = match_find_prefix(match, path.text);
        prefix->index = (size_t)MAX(found, 0);
    }
    prefix->rest = path_after(raw, interpretation, storage,
                              count_segments(match->prefixes.items[prefix->index]));
    return 0;
}
