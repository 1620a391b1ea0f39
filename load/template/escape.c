#include "load/template/escape.h"

#include <errno.h>

static bool is_unreserved(unsigned char byte)
{
    return ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z') || (byte >= '0' && byte <= '9') ||
           byte == '-' || byte == '.' || byte == '_' || byte == '~';
}

bool is_absolute_url(struct slice text)
{
    return text.size && *text.data != '/' &&
           (slice_equals_ignoring_case(slice_first(text, strlen("http://")), SLICE("http://")) ||
            slice_equals_ignoring_case(slice_first(text, strlen("https://")), SLICE("https://")));
}

static bool is_special(enum escaping escaping, unsigned char byte)
{
    switch (escaping) {
    case ESCAPE_URL:
    case ESCAPE_FORM:
        return !is_unreserved(byte);
    case ESCAPE_TARGET:
        return byte <= ' ' || byte >= 0x7f || byte == '#';
    case ESCAPE_JSON:
        return byte < ' ' || byte == '"' || byte == '\\';
    case ESCAPE_XML:
        return byte == '<' || byte == '>' || byte == '&' || byte == '"' || byte == '\'';
    case ESCAPE_HEADER:
        return (byte < ' ' && byte != '\t') || byte == 0x7f;
    default:
        return false;
    }
}

static char *put_hex(char *into, struct slice prefix, unsigned char byte)
{
    static const char digits[] = "0123456789ABCDEF";
    char pair[] = {digits[byte >> 4], digits[byte & 15]};
    return slice_put(slice_put(into, prefix), (struct slice){pair, sizeof pair});
}

static char *put_special(char *into, enum escaping escaping, unsigned char byte)
{
    static const char letters[] = {
        ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't', ['"'] = '"', ['\\'] = '\\'};
    if (escaping == ESCAPE_XML)
        return slice_put(put_hex(into, SLICE("&#x"), byte), SLICE(";"));
    if (escaping != ESCAPE_JSON)
        return put_hex(into, SLICE("%"), byte);
    if (!letters[byte])
        return put_hex(into, SLICE("\\u00"), byte);
    return slice_put(into, (struct slice){(char[]){'\\', letters[byte]}, 2});
}

int escape(enum escaping escaping, struct arena *arena, struct slice *value)
{
    enum { LONGEST_ESCAPE = 6 };
    const unsigned char *bytes = (const unsigned char *)value->data;
    size_t specials = 0;
    for (size_t i = 0; escaping != ESCAPE_NOTHING && i < value->size; i++)
        specials += is_special(escaping, bytes[i]);
    if (!specials)
        return 0;
    if (escaping == ESCAPE_HEADER)
        return -EINVAL;

    char *start = arena_allocate(arena, value->size + specials * (LONGEST_ESCAPE - 1)),
         *end = start;
    if (!start)
        return -ENOMEM;
    for (size_t i = 0; i < value->size; i++) {
        if (is_special(escaping, bytes[i]))
            end = put_special(end, escaping, bytes[i]);
        else
            *end++ = (char)bytes[i];
    }
    *value = (struct slice){start, (size_t)(end - start)};
    return 0;
}
