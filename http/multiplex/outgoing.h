/* A head or trailers as the fields that HTTP/2 and HTTP/3 send, in their order. The codec turns
 * each field into its library's type. */
#pragma once

#include "http/message.h"

/* How many more fields a head can make than it has: the pseudo-fields, the length and TE. */
enum { HTTP_ADDED_FIELD_LIMIT = 6 };

/* The codec sets `add`. Numbers are written in here, so this must outlive the fields. */
struct http_outgoing {
    void (*add)(struct http_outgoing *out, const struct http_field *field);
    char status[DECIMAL_SIZE], length[DECIMAL_SIZE];
};

void http_outgoing_add_request(struct http_outgoing *out, const struct http_head *head,
                               struct slice scheme);
void http_outgoing_add_response(struct http_outgoing *out, const struct http_head *head);
void http_outgoing_add_fields(struct http_outgoing *out, const struct http_fields *fields);
