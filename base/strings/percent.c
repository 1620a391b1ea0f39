#include "base/strings/percent.h"

#include <errno.h>

static bool is_unreserved(unsigned char byte)
{
    return ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z') || (byte >= '0' && byte <= '9') ||
           byte == '-' || byte == '.' || byte == '_' || byte == '~';
}

static bool is_in_set(unsigned char byte, enum percent_set set)
{
    if (set == PERCENT_CONTROLS)
        return (byte < ' ' && byte != '\t') || byte == 0x7f;
    if (byte < ' ' || byte > '~')
        return set != PERCENT_NON_ASCII || byte > 0x7f;
    if (is_unreserved(byte))
        return false;
    switch (set) {
    case PERCENT_COMPONENT:
        return true;
    case PERCENT_PATH:
        return !strchr("/:@!$&'()*+,=", byte);
    case PERCENT_NORMAL_PATH:
        return !strchr("/:@!$&'()*+,=%", byte);
    case PERCENT_URL:
        return strchr(" \"<>\\`", byte);
    case PERCENT_TARGET:
        return byte == ' ' || byte == '#';
    case PERCENT_GRPC_MESSAGE:
        return byte == '%';
    case PERCENT_LIST_ITEM:
        return byte == '%' || byte == ' ' || byte == ',';
    default:
        return false;
    }
}

static size_t encoded_size(struct slice bytes, enum percent_set set)
{
    size_t size = bytes.size;
    for (size_t i = 0; i < bytes.size; i++)
        size += is_in_set((unsigned char)bytes.data[i], set) ? 2 : 0;
    return size;
}

static char *put_encoded(char *into, struct slice bytes, enum percent_set set)
{
    for (size_t i = 0; i < bytes.size; i++) {
        unsigned char byte = (unsigned char)bytes.data[i];
        if (is_in_set(byte, set)) {
            *into++ = '%';
            into = ascii_put_hex(into, byte);
        } else {
            *into++ = (char)byte;
        }
    }
    return into;
}

int percent_encode(struct slice *value, enum percent_set set, struct arena *arena)
{
    size_t size = encoded_size(*value, set);
    if (size == value->size)
        return 0;
    char *encoded = arena_allocate(arena, size);
    if (!encoded)
        return -ENOMEM;
    put_encoded(encoded, *value, set);
    *value = (struct slice){encoded, size};
    return 0;
}

void text_add_percent_encoded(struct text *text, struct slice bytes, enum percent_set set)
{
    size_t size = encoded_size(bytes, set);
    if (text_make_room(text, size)) {
        *put_encoded(text->data + text->size, bytes, set) = '\0';
        text->size += size;
    }
}
