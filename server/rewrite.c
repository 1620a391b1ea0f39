#include "server/rewrite.h"

#include "config/path.h"
#include "server/exchange.h"
#include "server/route.h"

static int add_field(struct http_head *head, struct arena *arena, const struct header_config *rule)
{
    struct http_field field = http_field_of(slice_of(rule->name), slice_of(rule->value));
    if (field.known != HTTP_HOST)
        return http_fields_append(&head->fields, arena, field);
    head->authority = field.value;
    return 0;
}

static int apply(const struct header_rules *rules, struct http_head *head, struct arena *arena)
{
    for (size_t i = 0; i < rules->remove.count; i++)
        http_fields_remove_named(&head->fields, slice_of(rules->remove.items[i]));
    for (size_t i = 0; i < rules->set.count; i++) {
        http_fields_remove_named(&head->fields, slice_of(rules->set.items[i].name));
        TRY(add_field(head, arena, &rules->set.items[i]));
    }
    for (size_t i = 0; i < rules->add.count; i++)
        TRY(add_field(head, arena, &rules->add.items[i]));
    return 0;
}

static size_t count_segments(const char *path)
{
    size_t count = 0;
    for (; *path; path++)
        count += path[0] == '/' && path[1];
    return count;
}

static int replace_prefix(struct exchange *exchange, const struct route_config *route)
{
    struct slice target = exchange->request.target, query = target;
    struct slice raw = slice_split(&query, '?');
    char *storage = arena_allocate(exchange->arena, raw.size);
    if (!storage)
        return -ENOMEM;
    struct slice rest = SLICE(""), start = slice_of(route->replace_prefix);
    if (route->match.prefix)
        rest =
            path_after(raw, exchange->path_reading, storage, count_segments(route->match.prefix));
    if (slice_starts_with(rest, SLICE("/")) && start.data[start.size - 1] == '/')
        start.size--;
    target = ARENA_JOIN(exchange->arena, start, rest, slice_after(target, raw.size));
    if (!target.data)
        return -ENOMEM;
    exchange->request.target = target;
    return 0;
}

int rewrite_request(struct exchange *exchange)
{
    const struct route_config *route = exchange->route->config;
    if (route->replace_prefix)
        TRY(replace_prefix(exchange, route));
    return apply(&route->headers.request, &exchange->request, exchange->arena);
}

int rewrite_response(struct exchange *exchange, struct http_head *response)
{
    return apply(&exchange->route->config->headers.response, response, exchange->arena);
}
