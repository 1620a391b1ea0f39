#include "server/request/grpc.h"

#include "base/error.h"
#include "base/text.h"

static struct slice status_of(enum failure failure)
{
    if (failure == FAILURE_CONNECTION_TIMEOUT)
        return SLICE("14");
    switch (failure_info(failure)->status) {
    case 408:
    case 504:
        return SLICE("4"); /* DEADLINE_EXCEEDED */
    case 413:
    case 429:
    case 431:
        return SLICE("8"); /* RESOURCE_EXHAUSTED */
    case 404:
    case 501:
        return SLICE("12"); /* UNIMPLEMENTED */
    case 502:
    case 503:
        return SLICE("14"); /* UNAVAILABLE */
    default:
        return SLICE("13"); /* INTERNAL */
    }
}

int grpc_add_status(struct http_fields *fields, struct arena *arena, enum failure failure,
                    struct slice message)
{
    TEXT(encoded);
    text_format(&encoded, "weft: %s: ", failure_info(failure)->name);
    for (size_t i = 0; i < message.size; i++) {
        unsigned char byte = (unsigned char)message.data[i];
        text_format(&encoded, byte < ' ' || byte > '~' || byte == '%' ? "%%%02X" : "%c", byte);
    }
    struct slice value = ARENA_JOIN(arena, slice_trim(text_slice(&encoded)));
    if (encoded.failed || !value.data)
        return -ENOMEM;
    TRY(http_fields_add(fields, arena, SLICE("grpc-status"), status_of(failure)));
    return http_fields_add(fields, arena, SLICE("grpc-message"), value);
}
