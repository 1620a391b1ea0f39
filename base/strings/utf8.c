#include "base/strings/utf8.h"

static bool is_continuation(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

size_t utf8_decode(struct slice bytes, uint32_t *code)
{
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    *code = (unsigned char)bytes.data[0];
    if (*code < 0x80)
        return 1;
    size_t size = *code >= 0xf0 ? 4 : *code >= 0xe0 ? 3 : 2;
    if (*code < 0xc0 || *code >= 0xf8 || size > bytes.size)
        return 0;
    *code &= 0x7fu >> size;
    for (size_t i = 1; i < size; i++) {
        if (!is_continuation(bytes.data[i]))
            return 0;
        *code = *code << 6 | ((unsigned char)bytes.data[i] & 0x3f);
    }
    bool is_surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < least[size] || *code > 0x10ffff || is_surrogate ? 0 : size;
}

size_t utf8_length(struct slice text)
{
    size_t length = 0;
    for (size_t i = 0; i < text.size; i++)
        length += !is_continuation(text.data[i]);
    return length;
}
