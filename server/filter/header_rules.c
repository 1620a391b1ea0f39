/* A route's `headers`: those that it removes, sets and adds. Nothing is added to interim
 * responses or to trailers. */
#include "server/filter/filters.h"

#include "server/variable/variable.h"

struct header_rules_filter {
    struct filter filter;
    const struct header_rules *rules;
    uint64_t ruled_names; /* an HTTP_BIT for each known name that the rules remove or set */
};

static const struct header_rules_filter *own(const struct filter *filter)
{
    return (const struct header_rules_filter *)filter;
}

static int add_header(struct exchange *exchange, struct http_head *head,
                      const struct header_rule *rule)
{
    struct slice value;
    TRY(text_template_render(&rule->value, exchange, ESCAPE_FOR_HEADER, &value));
    struct http_field field = http_field_of(slice_of(rule->name), value);
    if (field.known != HTTP_HOST)
        return http_fields_append(&head->fields, exchange->arena, field);
    if (rule->value.parts.count > 0 && !http_authority_is_valid(value))
        return exchange_fail(exchange, FAILURE_BAD_REQUEST,
                             "The Host that the route makes of this request is not a host");
    head->authority = value;
    return 0;
}

static void remove_headers(const struct filter *filter, struct exchange *exchange,
                           struct http_fields *fields)
{
    (void)exchange;
    const struct header_rules *rules = own(filter)->rules;
    for (size_t i = 0; i < rules->remove.count; i++)
        http_fields_remove_named(fields, slice_of(rules->remove.items[i]));
}

static int apply(const struct filter *filter, struct exchange *exchange, struct http_head *head)
{
    const struct header_rules *rules = own(filter)->rules;
    remove_headers(filter, exchange, &head->fields);
    for (size_t i = 0; i < rules->set.count; i++) {
        http_fields_remove_named(&head->fields, slice_of(rules->set.items[i].name));
        TRY(add_header(exchange, head, &rules->set.items[i]));
    }
    for (size_t i = 0; i < rules->add.count; i++)
        TRY(add_header(exchange, head, &rules->add.items[i]));
    return 0;
}

/* A header that is set from variables vouches for something, such as the client's address. So no
 * header or trailer of the client's may pass for it. */
static void remove_forgeries(const struct filter *filter, struct http_fields *fields)
{
    const struct header_rules *rules = own(filter)->rules;
    for (size_t i = 0; i < rules->set.count; i++)
        if (rules->set.items[i].value.parts.count > 0)
            http_fields_remove_alike(fields, slice_of(rules->set.items[i].name));
}

static void on_request_trailers(const struct filter *filter, struct exchange *exchange,
                                struct http_fields *trailers)
{
    remove_headers(filter, exchange, trailers);
    remove_forgeries(filter, trailers);
}

static int on_request(const struct filter *filter, struct exchange *exchange)
{
    exchange->ruled_names = own(filter)->ruled_names;
    remove_forgeries(filter, &exchange->request.fields);
    return apply(filter, exchange, &exchange->request);
}

static void on_interim_response(const struct filter *filter, struct exchange *exchange,
                                struct http_head *response)
{
    remove_headers(filter, exchange, &response->fields);
}

static uint64_t find_ruled_names(const struct header_rules *rules)
{
    uint64_t names = 0;
    for (size_t i = 0; i < rules->remove.count; i++)
        names |= HTTP_BIT(http_name_of(slice_of(rules->remove.items[i])));
    for (size_t i = 0; i < rules->set.count; i++)
        names |= HTTP_BIT(http_name_of(slice_of(rules->set.items[i].name)));
    return names;
}

static const struct filter *create(struct route_builder *builder, struct filter hooks,
                                   const struct header_rules *rules)
{
    if (rules->remove.count + rules->set.count + rules->add.count == 0)
        return NULL;
    return &ROUTE_NEW(builder, struct header_rules_filter, hooks, rules, find_ruled_names(rules))
                ->filter;
}

const struct filter *request_header_rules_filter(struct route_builder *builder)
{
    struct filter hooks = {.on_request = on_request, .on_request_trailers = on_request_trailers};
    return create(builder, hooks, &builder->config->headers.request);
}

const struct filter *response_header_rules_filter(struct route_builder *builder)
{
    struct filter hooks = {.on_interim_response = on_interim_response,
                           .on_response = apply,
                           .on_response_trailers = remove_headers};
    return create(builder, hooks, &builder->config->headers.response);
}
