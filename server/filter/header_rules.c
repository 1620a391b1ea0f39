#include "server/filter/header_rules.h"

#include "base/strings/url_path.h"
#include "server/request/exchange.h"
#include "server/request/route.h"

static int add_field(struct http_head *head, struct arena *arena, const struct header_config *rule)
{
    struct http_field field = http_field_of(slice_of(rule->name), slice_of(rule->value));
    if (field.known != HTTP_HOST)
        return http_fields_append(&head->fields, arena, field);
    head->authority = field.value;
    return 0;
}

void rewrite_remove(const struct header_rules *rules, struct http_fields *fields)
{
    for (size_t i = 0; i < rules->remove.count; i++)
        http_fields_remove_named(fields, slice_of(rules->remove.items[i]));
}

uint64_t rewrite_ruled_names(const struct header_rules *rules)
{
    uint64_t names = 0;
    for (size_t i = 0; i < rules->remove.count; i++)
        names |= HTTP_BIT(http_name_of(slice_of(rules->remove.items[i])));
    for (size_t i = 0; i < rules->set.count; i++)
        names |= HTTP_BIT(http_name_of(slice_of(rules->set.items[i].name)));
    return names;
}

static int apply(const struct header_rules *rules, struct http_head *head, struct arena *arena)
{
    rewrite_remove(rules, &head->fields);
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

/* Growing the fields moves them to a new array, and leaves the old one as it is. */
static int keep_asked_fields(struct exchange *exchange)
{
    struct http_fields *kept = arena_allocate(exchange->arena, sizeof *kept);
    if (!kept)
        return -ENOMEM;
    *kept = exchange->request.fields;
    TRY(http_fields_grow(&exchange->request.fields, exchange->arena));
    exchange->asked.fields = kept;
    return 0;
}

int rewrite_request(struct exchange *exchange)
{
    const struct route_config *route = exchange->route->config;
    if (route->replace_prefix)
        TRY(replace_prefix(exchange, route));
    const struct header_rules *rules = &route->headers.request;
    if (LIKELY(rules->remove.count + rules->set.count + rules->add.count == 0))
        return 0;
    TRY(keep_asked_fields(exchange));
    return apply(rules, &exchange->request, exchange->arena);
}

int rewrite_response(struct exchange *exchange, struct http_head *response)
{
    return apply(&exchange->route->config->headers.response, response, exchange->arena);
}
