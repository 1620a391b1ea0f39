#include "server/proxy/max_forwards.h"

#include "base/text.h"
#include "server/request/exchange.h"

/* With any other method, or a value that is no number, the field is passed on unread. */
static bool read_hops(const struct http_head *request, uint64_t *hops)
{
    return http_fields_has(&request->fields, HTTP_MAX_FORWARDS) &&
           (slice_equals(request->method, SLICE("OPTIONS")) ||
            slice_equals(request->method, SLICE("TRACE"))) &&
           slice_to_number(http_fields_get(&request->fields, HTTP_MAX_FORWARDS), hops);
}

bool max_forwards_is_spent(const struct http_head *request)
{
    uint64_t hops;
    return read_hops(request, &hops) && hops == 0;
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

int max_forwards_answer(struct exchange *exchange)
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

int max_forwards_count_hop(struct http_head *request, struct arena *arena)
{
    uint64_t hops;
    if (!read_hops(request, &hops) || hops == 0)
        return 0;
    char *digits = arena_allocate(arena, DECIMAL_SIZE);
    if (!digits)
        return -ENOMEM;
    return http_fields_set(&request->fields, arena, HTTP_MAX_FORWARDS,
                           slice_from_number(digits, hops - 1));
}
