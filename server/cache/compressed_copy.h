/* Keeps what `compress` makes of a stored body, so that the next client which takes the same coding
 * costs no compression. A copy is an entry of its own, which names the body that it was made of. */
#pragma once

#include "server/cache/request.h"

struct compressed_copy {
    /* Open once the head is written, if the caller has to send this in place of the body. */
    struct cache_reader reader;

    struct handler_hooks hooks;
    struct cache_request *request;
    const struct cache_reader *plain;
    struct cache_fill *fill;
};

/* Acts on the response that is written before the end of the block. */
#define COMPRESSED_COPY(variable, request, plain)                 \
    AT_EXIT(compressed_copy_end) struct compressed_copy variable; \
    compressed_copy_begin(&(variable), request, plain)

void compressed_copy_begin(struct compressed_copy *copy, struct cache_request *request,
                           const struct cache_reader *plain);
void compressed_copy_end(struct compressed_copy *copy);
