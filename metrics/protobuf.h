/* Writes the wire format of Protocol Buffers. */
#pragma once

#include "base/text.h"

enum wire_type {
    WIRE_VARINT,
    WIRE_64_BITS,
    WIRE_SIZED,
    WIRE_GROUP,
    WIRE_GROUP_END,
    WIRE_32_BITS,
};

/* The two halves of a field that is a number. In a packed list the numbers have no tags. */
void protobuf_add_tag(struct text *message, unsigned field, enum wire_type type);
void protobuf_add_bits(struct text *message, enum wire_type type, uint64_t bits);

void protobuf_add_unsigned(struct text *message, unsigned field, uint64_t value);
void protobuf_add_signed(struct text *message, unsigned field, int64_t value); /* a sint */
void protobuf_add_fixed64(struct text *message, unsigned field, uint64_t value);
void protobuf_add_double(struct text *message, unsigned field, double value);

/* What is added between these two is one string or inner message, whose size goes before it.
 * They nest. A message that stands alone in a stream starts at the size of the text. */
size_t protobuf_begin(struct text *message, unsigned field);
void protobuf_end(struct text *message, size_t start);

void protobuf_add_string(struct text *message, unsigned field, const char *string);
void protobuf_add_bytes(struct text *message, unsigned field, struct slice bytes);
