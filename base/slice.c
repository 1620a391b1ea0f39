#include "base/slice.h"

int ascii_hex_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    digit = ascii_lower(digit);
    return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

bool slice_equals_ignoring_case(struct slice a, struct slice b)
{
    if (a.size != b.size)
        return false;
    for (size_t i = 0; i < a.size; i++)
        if (a.data[i] != b.data[i] && ascii_lower(a.data[i]) != ascii_lower(b.data[i]))
            return false;
    return true;
}

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t';
}

char *slice_put_large(char *into, struct slice slice)
{
    enum { STEP = 2 << 10 };
    /* Told the size, the compiler would put its own `rep movs` in place of the call. */
    volatile size_t step = STEP;
    for (; slice.size > 0; slice = slice_after(slice, STEP))
        into = slice_put(into, slice_first(slice, step));
    return into;
}

struct slice slice_trim(struct slice slice)
{
    while (slice.size && is_blank(slice.data[0]))
        slice = slice_after(slice, 1);
    while (slice.size && is_blank(slice.data[slice.size - 1]))
        slice.size--;
    return slice;
}

struct slice slice_split(struct slice *rest, char separator)
{
    const char *found = rest->size ? memchr(rest->data, separator, rest->size) : NULL;
    struct slice before = found ? slice_first(*rest, (size_t)(found - rest->data)) : *rest;
    *rest = slice_after(*rest, before.size + 1);
    return before;
}

bool slice_to_number(struct slice digits, uint64_t *number)
{
    uint64_t value = 0;
    for (size_t i = 0; i < digits.size; i++) {
        unsigned digit = (unsigned char)digits.data[i] - (unsigned)'0';
        if (digit > 9 || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, digit, &value))
            return false;
    }
    *number = value;
    return digits.size > 0;
}

struct slice slice_from_number(char storage[static DECIMAL_SIZE], uint64_t number)
{
    size_t start = DECIMAL_SIZE;
    do
        storage[--start] = (char)('0' + number % 10);
    while (number /= 10);
    return (struct slice){storage + start, DECIMAL_SIZE - start};
}

struct slice slice_percent_decode(struct slice text, char *into)
{
    size_t size = 0;
    for (size_t i = 0; i < text.size; i++) {
        int high =
            text.data[i] == '%' && i + 2 < text.size ? ascii_hex_value(text.data[i + 1]) : -1;
        int low = high < 0 ? -1 : ascii_hex_value(text.data[i + 2]);
        into[size++] = (char)(low < 0 ? text.data[i] : high * 16 + low);
        i += low < 0 ? 0 : 2;
    }
    return (struct slice){into, size};
}
