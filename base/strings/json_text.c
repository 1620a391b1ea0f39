#include "base/strings/json_text.h"

#include "base/strings/utf8.h"

static bool is_plain(char byte)
{
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

/* Returns how many bytes it took. */
static size_t add_special(struct text *text, struct slice bytes)
{
    uint32_t code;
    size_t size = utf8_decode(bytes, &code);
    if (size == 0)
        code = (unsigned char)*bytes.data;
    if (size > 1 && code >= 0xa0 && code != 0x2028 && code != 0x2029)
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
