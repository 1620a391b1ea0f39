#include "http/multiplex/outgoing.h"

static void add(struct http_outgoing *out, struct slice name, struct slice value)
{
    out->add(out, &(struct http_field){.name = name, .value = value});
}

static void add_length(struct http_outgoing *out, const struct http_head *head)
{
    if (head->has_length)
        add(out, SLICE("content-length"), slice_from_number(out->length, head->length));
}

void http_outgoing_add_fields(struct http_outgoing *out, const struct http_fields *fields)
{
    for (uint32_t i = 0; i < fields->count; i++)
        out->add(out, &fields->items[i]);
}

void http_outgoing_add_request(struct http_outgoing *out, const struct http_head *head,
                               struct slice scheme)
{
    add(out, SLICE(":method"), head->method);
    add(out, SLICE(":scheme"), scheme);
    add(out, SLICE(":authority"), head->authority);
    add(out, SLICE(":path"), head->target);
    http_outgoing_add_fields(out, &head->fields);
    add_length(out, head);
    if (head->accepts_trailers)
        add(out, SLICE("te"), SLICE("trailers"));
}

void http_outgoing_add_response(struct http_outgoing *out, const struct http_head *head)
{
    add(out, SLICE(":status"), slice_from_number(out->status, head->status));
    http_outgoing_add_fields(out, &head->fields);
    if (!http_status_is_interim(head->status) && head->status != 204)
        add_length(out, head);
}
