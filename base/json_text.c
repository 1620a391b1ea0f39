#include "base/json_text.h"

#include <stdint.h>

/* The size of the well-formed UTF-8 sequence of two bytes or more at `at`, or 0. */
static size_t decode(const unsigned char *at, size_t room, uint32_t *code)
{
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    size_t size = *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : 2;
    if (*at < 0xc0 || *at > 0xf4 || size > room)
        return 0;
    uint32_t value = *at & (0x7fu >> size);
    for (size_t i = 1; i < size; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (at[i] & 0x3fu);
    }
    if (value < least[size] || value > 0x10ffff || (value >= 0xd800 && value < 0xe000))
        return 0;
    *code = value;
    return size;
}

static bool is_plain(char byte)
{
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

/* Returns how many bytes it took. */
static size_t add_special(struct text *text, struct slice bytes)
{
    uint32_t code = (unsigned char)*bytes.data;
    size_t size = decode((const unsigned char *)bytes.data, bytes.size, &code);
    if (size && code >= 0xa0 && code != 0x2028 && code != 0x2029)
        text_add(text, (struct slice){bytes.data, size});
    else
        text_format(text, code == '"' || code == '\\' ? "\\%c" : "\\u%04x", code);
    return size ? size : 1;
}

void text_add_json(struct text *text, struct slice bytes)
{
    text_add(text, SLICE("\""));
    while (bytes.size > 0) {
        size_t size = 0;
        while (size < bytes.size && is_plain(bytes.data[size]))
            size++;
        if (size > 0)
            text_add(text, (struct slice){bytes.data, size});
        else
            size = add_special(text, bytes);
        bytes = (struct slice){bytes.data + size, bytes.size - size};
    }
    text_add(text, SLICE("\""));
}
