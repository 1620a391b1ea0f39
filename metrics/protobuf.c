#include "metrics/protobuf.h"

#include <endian.h>

enum { VARINT_LIMIT = 10 };

static struct slice varint(char storage[static VARINT_LIMIT], uint64_t value)
{
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        storage[size++] = (char)(value | 0x80);
    storage[size++] = (char)value;
    return (struct slice){storage, size};
}

static void add_varint(struct text *message, uint64_t value)
{
    char storage[VARINT_LIMIT];
    text_add(message, varint(storage, value));
}

void protobuf_add_tag(struct text *message, unsigned field, enum wire_type type)
{
    add_varint(message, field << 3 | type);
}

void protobuf_add_bits(struct text *message, enum wire_type type, uint64_t bits)
{
    uint64_t bytes = htole64(bits);
    if (type == WIRE_VARINT)
        add_varint(message, bits);
    else
        text_add(message, (struct slice){(const char *)&bytes, type == WIRE_32_BITS ? 4 : 8});
}

void protobuf_add_unsigned(struct text *message, unsigned field, uint64_t value)
{
    protobuf_add_tag(message, field, WIRE_VARINT);
    add_varint(message, value);
}

void protobuf_add_signed(struct text *message, unsigned field, int64_t value)
{
    uint64_t doubled = (uint64_t)value << 1;
    protobuf_add_unsigned(message, field, value < 0 ? ~doubled : doubled);
}

void protobuf_add_fixed64(struct text *message, unsigned field, uint64_t value)
{
    protobuf_add_tag(message, field, WIRE_64_BITS);
    protobuf_add_bits(message, WIRE_64_BITS, value);
}

void protobuf_add_double(struct text *message, unsigned field, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    protobuf_add_fixed64(message, field, bits);
}

size_t protobuf_begin(struct text *message, unsigned field)
{
    protobuf_add_tag(message, field, WIRE_SIZED);
    return message->size;
}

void protobuf_end(struct text *message, size_t start)
{
    char storage[VARINT_LIMIT];
    size_t size = message->size - start;
    struct slice prefix = varint(storage, size);
    text_add(message, prefix); /* only to make room */
    if (message->failed)
        return;
    memmove(message->data + start + prefix.size, message->data + start, size);
    slice_put(message->data + start, prefix);
}

void protobuf_add_bytes(struct text *message, unsigned field, struct slice bytes)
{
    protobuf_add_tag(message, field, WIRE_SIZED);
    add_varint(message, bytes.size);
    text_add(message, bytes);
}

void protobuf_add_string(struct text *message, unsigned field, const char *string)
{
    protobuf_add_bytes(message, field, slice_of(string));
}
