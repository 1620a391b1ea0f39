#include "base/strings/json_text.h"

#include "base/strings/utf8.h"

#include <errno.h>

enum { LONGEST_ESCAPE = sizeof "\\u0000" - 1 };

static bool needs_escape(char byte)
{
    return (unsigned char)byte < ' ' || byte == '"' || byte == '\\';
}

static char *put_escape(char *into, uint16_t code)
{
    static const char letters[] = {
        ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't', ['"'] = '"', ['\\'] = '\\'};
    *into++ = '\\';
    if (code < sizeof letters && letters[code]) {
        *into++ = letters[code];
        return into;
    }
    *into++ = 'u';
    return ascii_put_hex(ascii_put_hex(into, (unsigned char)(code >> 8)), (unsigned char)code);
}

static bool is_plain(char byte)
{
    return (unsigned char)byte <= '~' && !needs_escape(byte);
}

/* Returns how many bytes it took. */
static size_t add_special(struct text *text, struct slice bytes)
{
    uint32_t code;
    size_t size = utf8_decode(bytes, &code);
    if (size == 0)
        code = (unsigned char)*bytes.data;
    if (size > 1 && code >= 0xa0 && code != 0x2028 && code != 0x2029) {
        text_add(text, (struct slice){bytes.data, size});
    } else {
        char escape[LONGEST_ESCAPE];
        char *end = put_escape(escape, (uint16_t)code);
        text_add(text, (struct slice){escape, (size_t)(end - escape)});
    }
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

int json_text_escape(struct slice *value, struct arena *arena)
{
    size_t room = 0;
    for (size_t i = 0; i < value->size; i++)
        room += needs_escape(value->data[i]) ? LONGEST_ESCAPE : 1;
    if (room == value->size)
        return 0;
    char *escaped = arena_allocate(arena, room), *end = escaped;
    if (!escaped)
        return -ENOMEM;
    for (size_t i = 0; i < value->size; i++) {
        if (needs_escape(value->data[i]))
            end = put_escape(end, (unsigned char)value->data[i]);
        else
            *end++ = value->data[i];
    }
    *value = (struct slice){escaped, (size_t)(end - escaped)};
    return 0;
}
