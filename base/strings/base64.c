#include "base/strings/base64.h"

#define LETTERS_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

static const char *const digits[] = {
    [BASE64_STANDARD] = LETTERS_AND_DIGITS "+/",
    [BASE64_URL] = LETTERS_AND_DIGITS "-_",
};

char *base64_put(char *into, struct slice bytes, enum base64_alphabet alphabet)
{
    for (; bytes.size > 0; bytes = slice_after(bytes, 3)) {
        size_t size = MIN(bytes.size, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < size; i++)
            group |= (uint32_t)(unsigned char)bytes.data[i] << (16 - 8 * i);
        for (size_t i = 0; i <= size; i++)
            *into++ = digits[alphabet][group >> (18 - 6 * i) & 63];
        for (size_t i = size; i < 3 && alphabet == BASE64_STANDARD; i++)
            *into++ = '=';
    }
    return into;
}

void text_add_base64(struct text *text, struct slice bytes, enum base64_alphabet alphabet)
{
    if (text_make_room(text, BASE64_SIZE(bytes.size))) {
        char *end = base64_put(text->data + text->size, bytes, alphabet);
        *end = '\0';
        text->size = (size_t)(end - text->data);
    }
}

bool base64_decode(struct slice text, enum base64_alphabet alphabet, char *into,
                   struct slice *bytes)
{
    if (text.size % 4 == 0)
        text = slice_chop(slice_chop(text, '='), '=');
    size_t size = 0;
    unsigned bits = 0, bit_count = 0;
    for (size_t i = 0; i < text.size; i++) {
        const char *digit = memchr(digits[alphabet], text.data[i], 64);
        if (!digit)
            return false;
        bits = bits << 6 | (unsigned)(digit - digits[alphabet]);
        bit_count += 6;
        if (bit_count >= 8) {
            bit_count -= 8;
            into[size++] = (char)(bits >> bit_count);
            bits &= (1U << bit_count) - 1;
        }
    }
    *bytes = (struct slice){into, size};
    return bit_count < 6 && bits == 0;
}
