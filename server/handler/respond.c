/* Answers with the response that the route's `respond` gives. */
#include "server/handler/handlers.h"

#include "server/variable/variable.h"

static bool mentions(struct slice text, const char *word)
{
    for (size_t at = 0; at < text.size; at++)
        if (slice_equals_ignoring_case(slice_first(slice_after(text, at), strlen(word)),
                                       slice_of(word)))
            return true;
    return false;
}

/* So that a value of the request stays text in whatever reads the body. */
static enum escaping escaping_for(const struct http_fields *fields)
{
    struct slice type = http_fields_get(fields, HTTP_CONTENT_TYPE);
    if (mentions(type, "html") || mentions(type, "xml"))
        return ESCAPE_FOR_HTML;
    return mentions(type, "json") || mentions(type, "script") ? ESCAPE_FOR_JSON : ESCAPE_NOTHING;
}

static int serve(const struct handler *handler, struct exchange *exchange)
{
    (void)handler;
    const struct respond_config *config = &exchange->route->config->respond;
    struct http_head response = {.status = (unsigned)config->status};
    for (size_t i = 0; i < config->headers.count; i++) {
        const struct header_rule *header = &config->headers.items[i];
        struct slice value;
        TRY(text_template_render(&header->value, exchange, ESCAPE_FOR_HEADER, &value));
        TRY(http_fields_add(&response.fields, exchange->arena, slice_of(header->name), value));
    }

    struct slice body = config->body.tail;
    if (config->body.parts.count > 0)
        TRY(text_template_render(&config->body, exchange, escaping_for(&response.fields), &body));
    /* A refusal does not wait for a body that it has no use for. */
    if (response.status < 300)
        TRY(exchange_discard_body(exchange));
    return exchange_respond(exchange, &response, TEXT_PLAIN, body);
}

const struct handler *respond_handler(struct route_builder *builder)
{
    (void)builder;
    static const struct handler handler = {serve};
    return &handler;
}
