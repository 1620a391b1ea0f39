/* gRPC's messages in a body: each has a flag for compression and its size before it. */
#pragma once

#include "base/error.h"
#include "base/text.h"

enum { GRPC_PREFIX_SIZE = 5, GRPC_MESSAGE_LIMIT_MIB = 16 };

/* What is added to the empty `body` between these two is its message. */
void grpc_frame_begin(struct text *body);
void grpc_frame_end(struct text *body);

struct grpc_message {
    struct slice bytes; /* empty unless they are kept */
    bool is_compressed;
};

/* Start with the first member, and zeroes. */
struct grpc_deframer {
    bool keeps_bytes; /* otherwise messages are only counted, and may be of any size */
    uint8_t prefix[GRPC_PREFIX_SIZE];
    uint8_t prefix_size; /* 0 between messages */
    uint32_t missing;
    struct text held; /* of a message that spans pieces */
};

/* Takes from `piece` until a message is whole, which lasts as long as the piece or until the next
 * call. Returns 1, 0 if it needs more, -EBADMSG, -EFBIG past the limit, or -ENOMEM. */
MUST_CHECK int grpc_deframe(struct grpc_deframer *deframer, struct slice *piece,
                            struct grpc_message *message);

void grpc_deframer_release(struct grpc_deframer *deframer);
