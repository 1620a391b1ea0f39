#include "load/util/decimal.h"

static bool take(struct slice *rest, char letter)
{
    bool is_next = rest->size && ascii_lower(*rest->data) == letter;
    *rest = slice_after(*rest, is_next);
    return is_next;
}

static int take_sign(struct slice *rest)
{
    return take(rest, '+') || !take(rest, '-') ? 1 : -1;
}

static size_t take_digits(struct slice *rest)
{
    size_t count = 0;
    while (count < rest->size && rest->data[count] >= '0' && rest->data[count] <= '9')
        count++;
    *rest = slice_after(*rest, count);
    return count;
}

static bool is_padding(char letter)
{
    return letter == '0' || letter == '.';
}

bool decimal_parse(struct slice text, struct decimal *decimal)
{
    int sign = take_sign(&text);
    struct slice digits = text;
    size_t whole = take_digits(&text), fraction = take(&text, '.') ? take_digits(&text) : 0;
    digits.size -= text.size;

    int64_t exponent = 0;
    if (take(&text, 'e')) {
        int direction = take_sign(&text);
        uint64_t size;
        if (!slice_to_number(text, &size) || size > INT32_MAX)
            return false;
        exponent = direction * (int64_t)size;
    } else if (text.size) {
        return false;
    }

    for (; digits.size && is_padding(*digits.data); digits = slice_after(digits, 1))
        exponent -= *digits.data == '0';
    while (digits.size && is_padding(digits.data[digits.size - 1]))
        digits.size--;
    *decimal = (struct decimal){digits.size ? sign : 0, digits, exponent + (int64_t)whole};
    return whole + fraction > 0;
}

static int compare_digits(struct slice a, struct slice b)
{
    for (; a.size && b.size; a = slice_after(a, 1), b = slice_after(b, 1)) {
        take(&a, '.');
        take(&b, '.');
        if (*a.data != *b.data)
            return *a.data - *b.data;
    }
    return (a.size > 0) - (b.size > 0);
}

int decimal_compare(struct decimal a, struct decimal b)
{
    if (a.sign != b.sign || a.sign == 0)
        return a.sign - b.sign;
    if (a.exponent != b.exponent)
        return a.exponent < b.exponent ? -a.sign : a.sign;
    return a.sign * compare_digits(a.digits, b.digits);
}
