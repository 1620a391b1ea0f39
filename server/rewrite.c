#include "server/rewrite.h"

#include "server/exchange.h"
#include "server/route.h"

static int add_field(struct http_head *head, struct arena *arena, const struct header_config *rule)
{
    struct slice name = slice_of(rule->name);
    struct http_field field = {name, slice_of(rule->value), http_name_of(name)};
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

int rewrite_request(struct exchange *exchange)
{
    const struct route_config *route = exchange->route->config;
    return apply(&route->headers.request, &exchange->request, exchange->arena);
}

int rewrite_response(struct exchange *exchange, struct http_head *response)
{
    return apply(&exchange->route->config->headers.response, response, exchange->arena);
}
