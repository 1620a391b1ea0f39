/* Changes the path that the handler sees: `strip_prefix`, `replace_prefix` and `rewrite`. */
#include "server/filter/filters.h"

#include "server/variable/matched_prefix.h"
#include "server/variable/url_template.h"

static int replace_prefix(const struct filter *filter, struct exchange *exchange)
{
    (void)filter;
    struct matched_prefix prefix;
    TRY(matched_prefix_find(exchange, &prefix));
    struct slice rest = prefix.rest, start = slice_of(exchange->route->config->replace_prefix);
    if (slice_starts_with(rest, SLICE("/")) && start.data[start.size - 1] == '/')
        start.size--;
    struct slice target = ARENA_JOIN(exchange->arena, start, rest, prefix.query);
    if (!target.data)
        return -ENOMEM;
    exchange->request.target = target;
    return 0;
}

static int rewrite(const struct filter *filter, struct exchange *exchange)
{
    (void)filter;
    struct slice query = exchange->request.target;
    if (!slice_starts_with(slice_split(&query, '?'), SLICE("/")))
        return 0;
    TEXT(text);
    TRY(url_template_add_target(&text, &exchange->route->config->rewrite, query, exchange));
    struct slice target = ARENA_JOIN(exchange->arena, text_slice(&text));
    if (!target.data)
        return -ENOMEM;
    exchange->request.target = target;
    return 0;
}

const struct filter *path_rewrite_filter(struct route_builder *builder)
{
    static const struct filter of_prefix = {.on_request = replace_prefix};
    static const struct filter of_whole = {.on_request = rewrite};
    const struct route_config *config = builder->config;
    return config->replace_prefix ? &of_prefix : GIVEN(config, rewrite) ? &of_whole : NULL;
}
