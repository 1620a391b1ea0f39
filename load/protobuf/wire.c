#include "load/protobuf/wire.h"

#include <endian.h>
#include <errno.h>

static bool take_varint(struct slice *rest, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && rest->size; shift += 7) {
        uint8_t byte = (uint8_t)*rest->data;
        *rest = slice_after(*rest, 1);
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

bool wire_take_bits(struct slice *rest, enum wire_type type, uint64_t *bits)
{
    if (type == WIRE_VARINT)
        return take_varint(rest, bits);
    size_t size = type == WIRE_32_BITS ? 4 : 8;
    if (rest->size < size)
        return false;
    uint64_t bytes = 0;
    memcpy(&bytes, rest->data, size);
    *bits = le64toh(bytes);
    *rest = slice_after(*rest, size);
    return true;
}

/* The start and the end of a group are each a record here. */
static bool take_flat(struct slice *rest, struct wire_record *record)
{
    uint64_t tag, size;
    if (!take_varint(rest, &tag) || tag >> 3 == 0 || tag >> 3 > PROTOBUF_HIGHEST_NUMBER ||
        (tag & 7) > WIRE_32_BITS)
        return false;
    *record = (struct wire_record){(uint32_t)(tag >> 3), tag & 7, .bytes.data = rest->data};
    if (record->type == WIRE_GROUP || record->type == WIRE_GROUP_END)
        return true;
    if (record->type != WIRE_SIZED)
        return wire_take_bits(rest, record->type, &record->bits);
    if (!take_varint(rest, &size) || size > rest->size)
        return false;
    record->bytes = slice_first(*rest, size);
    *rest = slice_after(*rest, size);
    return true;
}

static bool take_group(struct slice *rest, struct wire_record *group)
{
    struct wire_record inner = {0};
    for (size_t open = 1; open > 0;) {
        group->bytes.size = (size_t)(rest->data - group->bytes.data);
        if (!take_flat(rest, &inner))
            return false;
        open += inner.type == WIRE_GROUP;
        open -= inner.type == WIRE_GROUP_END;
    }
    return inner.number == group->number;
}

int wire_take(struct slice *rest, struct wire_record *record)
{
    struct slice after = *rest;
    if (!after.size)
        return 0;
    if (!take_flat(&after, record) || record->type == WIRE_GROUP_END ||
        (record->type == WIRE_GROUP && !take_group(&after, record)))
        return -EBADMSG;
    *rest = after;
    return 1;
}

bool wire_next_bytes(struct slice *rest, uint32_t number, struct slice *bytes)
{
    for (struct wire_record record; wire_take(rest, &record) > 0;)
        if (record.number == number && record.type == WIRE_SIZED) {
            *bytes = record.bytes;
            return true;
        }
    return false;
}

struct slice wire_bytes(struct slice message, uint32_t number)
{
    struct slice last = slice_first(message, 0);
    while (wire_next_bytes(&message, number, &last))
        continue;
    return last;
}

uint64_t wire_varint(struct slice message, uint32_t number, uint64_t fallback)
{
    for (struct wire_record record; wire_take(&message, &record) > 0;)
        if (record.number == number && record.type == WIRE_VARINT)
            fallback = record.bits;
    return fallback;
}

const char *wire_check(struct slice message)
{
    struct wire_record record;
    while (wire_take(&message, &record) > 0)
        continue;
    return message.size ? message.data : NULL;
}
