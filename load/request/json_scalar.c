#include "load/request/json_scalar.h"

#include <inttypes.h>

static bool is_one_of(const char *text, const char *lower, const char *title, const char *upper)
{
    return strcmp(text, lower) == 0 || strcmp(text, title) == 0 || strcmp(text, upper) == 0;
}

static struct slice take_digits(const char **at)
{
    struct slice digits = {*at, strspn(*at, "0123456789")};
    *at += digits.size;
    return digits;
}

static bool is_exponent(const char *at)
{
    if (ascii_lower(*at++) != 'e')
        return false;
    at += *at == '-' || *at == '+';
    return take_digits(&at).size && !*at;
}

static enum json_scalar add_decimal(struct text *json, const char *at)
{
    bool is_negative = *at == '-';
    at += is_negative || *at == '+';
    if (is_one_of(at, ".inf", ".Inf", ".INF") || is_one_of(at, ".nan", ".NaN", ".NAN"))
        return JSON_SCALAR_IMPOSSIBLE;
    struct slice whole = take_digits(&at), fraction = {0};
    bool has_point = *at == '.';
    if (has_point) {
        at++;
        fraction = take_digits(&at);
    }
    if (whole.size + fraction.size == 0 || (*at && !is_exponent(at)))
        return JSON_SCALAR_STRING;

    bool has_zeros = whole.size > 1 && *whole.data == '0';
    while (whole.size > 1 && *whole.data == '0')
        whole = slice_after(whole, 1);
    text_add(json, slice_first(SLICE("-"), is_negative));
    text_add(json, whole.size ? whole : SLICE("0"));
    text_add(json, slice_first(SLICE("."), has_point));
    text_add(json, has_point && !fraction.size ? SLICE("0") : fraction);
    text_add(json, slice_of(at));
    return has_zeros ? JSON_SCALAR_LOST_ZEROS : JSON_SCALAR_ADDED;
}

static enum json_scalar add_in_base(struct text *json, const char *digits, int base)
{
    uint64_t number = 0;
    bool overflows = false;
    for (const char *at = digits; *at; at++) {
        int digit = ascii_hex_value(*at);
        if (digit < 0 || digit >= base)
            return JSON_SCALAR_STRING;
        overflows |= __builtin_mul_overflow(number, base, &number);
        number += (unsigned)digit;
    }
    if (overflows)
        return JSON_SCALAR_IMPOSSIBLE;
    text_format(json, "%" PRIu64, number);
    return JSON_SCALAR_ADDED;
}

enum json_scalar json_scalar_add(struct text *json, const char *plain)
{
    bool is_true = is_one_of(plain, "true", "True", "TRUE");
    if (is_true || is_one_of(plain, "false", "False", "FALSE")) {
        text_add(json, is_true ? SLICE("true") : SLICE("false"));
        return JSON_SCALAR_ADDED;
    }
    if (plain[0] == '0' && (plain[1] == 'x' || plain[1] == 'o') && plain[2])
        return add_in_base(json, plain + 2, plain[1] == 'x' ? 16 : 8);
    return add_decimal(json, plain);
}
