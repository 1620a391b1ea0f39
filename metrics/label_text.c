#include "metrics/label_text.h"

/* The size of the UTF-8 character at the start of `text`, or 0 if it is malformed. */
static size_t character_size(struct slice text)
{
    static const uint32_t lowest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const unsigned char *bytes = (const unsigned char *)text.data;
    if (bytes[0] < 0x80)
        return 1;
    size_t size = __builtin_clz(~((uint32_t)bytes[0] << 24));
    if (size < 2 || size > 4 || size > text.size)
        return 0;
    uint32_t code = bytes[0] & (0x7f >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= lowest[size] && code <= 0x10ffff && !is_surrogate ? size : 0;
}

void label_text_add(struct text *text, struct slice value, enum label_quoting quoting)
{
    while (value.size) {
        char first = value.data[0];
        size_t size = character_size(value);
        if (!size)
            text_format(text, "%sx%02x", quoting == LABEL_QUOTED ? "\\\\" : "\\",
                        (unsigned char)first);
        else if (quoting == LABEL_QUOTED && (first == '\\' || first == '"' || first == '\n'))
            text_format(text, "\\%c", first == '\n' ? 'n' : first);
        else
            text_add(text, slice_first(value, size));
        value = slice_after(value, MAX(size, 1));
    }
}
