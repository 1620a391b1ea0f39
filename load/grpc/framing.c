#include "load/grpc/framing.h"

#include <endian.h>

void grpc_frame_begin(struct text *body)
{
    text_add(body, (struct slice){(const char[GRPC_PREFIX_SIZE]){0}, GRPC_PREFIX_SIZE});
}

void grpc_frame_end(struct text *body)
{
    uint32_t size = htobe32((uint32_t)(body->size - GRPC_PREFIX_SIZE));
    if (!body->failed)
        memcpy(body->data + 1, &size, sizeof size);
}

static struct slice take(struct slice *piece, size_t most)
{
    struct slice taken = slice_first(*piece, most);
    *piece = slice_after(*piece, most);
    return taken;
}

/* Returns 1 once it is whole. */
static int read_prefix(struct grpc_deframer *deframer, struct slice *piece)
{
    struct slice part = take(piece, GRPC_PREFIX_SIZE - deframer->prefix_size);
    slice_put((char *)deframer->prefix + deframer->prefix_size, part);
    deframer->prefix_size += part.size;
    if (deframer->prefix_size < GRPC_PREFIX_SIZE)
        return 0;
    memcpy(&deframer->missing, deframer->prefix + 1, sizeof deframer->missing);
    deframer->missing = be32toh(deframer->missing);
    deframer->held.size = 0;
    if (deframer->prefix[0] > 1)
        return -EBADMSG;
    return deframer->keeps_bytes && deframer->missing > GRPC_MESSAGE_LIMIT_MIB << 20 ? -EFBIG : 1;
}

int grpc_deframe(struct grpc_deframer *deframer, struct slice *piece, struct grpc_message *message)
{
    int result = deframer->prefix_size < GRPC_PREFIX_SIZE ? read_prefix(deframer, piece) : 1;
    if (result <= 0)
        return result;
    struct slice bytes = take(piece, deframer->missing);
    deframer->missing -= (uint32_t)bytes.size;
    if (!deframer->keeps_bytes) {
        bytes.size = 0;
    } else if (deframer->missing || deframer->held.size) {
        text_add(&deframer->held, bytes);
        bytes = text_slice(&deframer->held);
    }
    if (deframer->held.failed)
        return -ENOMEM;
    if (deframer->missing)
        return 0;
    *message = (struct grpc_message){bytes, .is_compressed = deframer->prefix[0]};
    deframer->prefix_size = 0;
    return 1;
}

void grpc_deframer_release(struct grpc_deframer *deframer)
{
    text_release(&deframer->held);
}
