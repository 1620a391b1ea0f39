/* Headers such as Connection and Content-Length, which a codec writes itself from a request's head.
 * Only -H can give them. Both calls return the rest of a sentence that starts with the header's
 * name, if it is refused, or else NULL. */
#pragma once

#include "config/load/workload.h"
#include "load/request/message.h"

static inline bool is_framing(const struct http_field *field)
{
    return field->known != HTTP_HOST && (HTTP_BIT(field->known) & HTTP_CODEC_NAMES);
}

/* Whether weft can send it at all, on connections that are used as `config` says. */
const char *framing_check(const struct http_field *field, const struct workload_config *config);

/* Puts one that has passed that check into effect. */
const char *framing_apply(const struct http_field *field, struct http_request *request,
                          bool body_varies);
