#include "server/filter/max_forwards.h"

#include "base/text.h"

/* With any other method, or a value that is no number, the field is passed on unread. */
static bool read_hops(const struct http_head *request, uint64_t *hops)
{
    return http_fields_has(&request->fields, HTTP_MAX_FORWARDS) &&
           (slice_equals(request->method, SLICE("OPTIONS")) ||
            slice_equals(request->method, SLICE("TRACE"))) &&
           slice_to_number(http_fields_get(&request->fields, HTTP_MAX_FORWARDS), hops);
}

/* Any other field may hold a secret: the client's, or one that a proxy on the way has added. */
static void reflect(const struct http_head *request, struct text *into)
{
    text_format(into, "TRACE %.*s %s\r\nHost: %.*s\r\n", SLICE_FORMAT(request->target),
                http_version_name(request->version), SLICE_FORMAT(request->authority));
    for (uint32_t i = 0; i < request->fields.count; i++) {
        const struct http_field *field = &request->fields.items[i];
        if (field->known == HTTP_VIA || field->known == HTTP_MAX_FORWARDS)
            text_format(into, "%.*s: %.*s\r\n", SLICE_FORMAT(field->name),
                        SLICE_FORMAT(field->value));
    }
    text_add(into, SLICE("\r\n"));
}

static int answer(struct exchange *exchange)
{
    TRY(exchange_discard_body(exchange));
    TEXT(body);
    if (slice_equals(exchange->request.method, SLICE("TRACE")))
        reflect(&exchange->request, &body);
    if (body.failed)
        return -ENOMEM;
    return exchange_respond(exchange, &(struct http_head){.status = 200}, SLICE("message/http"),
                            text_slice(&body));
}

int max_forwards_apply(struct exchange *exchange)
{
    uint64_t hops;
    if (!read_hops(&exchange->request, &hops))
        return FILTER_CONTINUE;
    if (hops == 0) {
        TRY(answer(exchange));
        return FILTER_ANSWERED;
    }
    char *digits = arena_allocate(exchange->arena, DECIMAL_SIZE);
    if (!digits)
        return -ENOMEM;
    return http_fields_set(&exchange->request.fields, exchange->arena, HTTP_MAX_FORWARDS,
                           slice_from_number(digits, hops - 1));
}
