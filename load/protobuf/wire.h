/* Reads the wire format of Protocol Buffers, which metrics/protobuf.h writes. */
#pragma once

#include "metrics/protobuf.h"

/* How deep messages may nest, in a descriptor set, a request or an answer. */
enum { PROTOBUF_DEPTH_LIMIT = 64, PROTOBUF_HIGHEST_NUMBER = (1 << 29) - 1 };

/* One occurrence of a field. */
struct wire_record {
    uint32_t number;
    enum wire_type type;
    uint64_t bits;      /* of a number */
    struct slice bytes; /* of what is sized, or a group; for a number, empty but in its place */
};

/* Takes the next record off `rest`. Returns 1, 0 at the end, or -EBADMSG with `rest` as it was. */
MUST_CHECK int wire_take(struct slice *rest, struct wire_record *record);

/* Takes a number that has no tag, as those of a packed list. */
MUST_CHECK bool wire_take_bits(struct slice *rest, enum wire_type type, uint64_t *bits);

/* Takes records until one is sized and has that number. False at the end, or at a fault. */
MUST_CHECK bool wire_next_bytes(struct slice *rest, uint32_t number, struct slice *bytes);

/* The last value of a field, in a message that wire_check has passed. For one that is not there,
 * they give an empty slice and `fallback`. */
struct slice wire_bytes(struct slice message, uint32_t number);
uint64_t wire_varint(struct slice message, uint32_t number, uint64_t fallback);

/* Where the message's first malformed record starts, or NULL. It does not look inside records. */
const char *wire_check(struct slice message);
