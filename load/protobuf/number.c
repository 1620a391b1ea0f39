#include "load/protobuf/number.h"

#include "load/util/decimal.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { REAL_TEXT_LIMIT = 512 };

static const struct integer_kind {
    bool is_signed, is_wide, is_zigzag;
} integer_kinds[FIELD_SINT64 + 1] = {
    [FIELD_INT32] = {.is_signed = true},
    [FIELD_SFIXED32] = {.is_signed = true},
    [FIELD_ENUM] = {.is_signed = true},
    [FIELD_SINT32] = {.is_signed = true, .is_zigzag = true},
    [FIELD_UINT64] = {.is_wide = true},
    [FIELD_FIXED64] = {.is_wide = true},
    [FIELD_INT64] = {.is_signed = true, .is_wide = true},
    [FIELD_SFIXED64] = {.is_signed = true, .is_wide = true},
    [FIELD_SINT64] = {.is_signed = true, .is_wide = true, .is_zigzag = true},
};

static bool add_digit(uint64_t *number, int digit, int base)
{
    return digit >= 0 && digit < base && !__builtin_mul_overflow(*number, base, number) &&
           !__builtin_add_overflow(*number, digit, number);
}

/* By its digits, as a double would round one of 64 bits. 1e3 and 2.0 are whole too. */
static bool parse_whole(struct slice text, bool *is_negative, uint64_t *size)
{
    *size = 0;
    *is_negative = false;
    if (text.size > 2 && text.data[0] == '0' && (text.data[1] == 'x' || text.data[1] == 'o')) {
        for (size_t i = 2; i < text.size; i++)
            if (!add_digit(size, ascii_hex_value(text.data[i]), text.data[1] == 'x' ? 16 : 8))
                return false;
        return true;
    }
    struct decimal decimal;
    if (!decimal_parse(text, &decimal))
        return false;
    *is_negative = decimal.sign < 0;
    struct slice digits = decimal.digits;
    for (int64_t place = 0; decimal.sign && place < decimal.exponent; place++) {
        digits = slice_after(digits, slice_starts_with(digits, SLICE(".")));
        if (!add_digit(size, digits.size ? *digits.data - '0' : 0, 10))
            return false;
        digits = slice_after(digits, 1);
    }
    return digits.size == 0;
}

static bool parse_integer(struct integer_kind kind, struct slice text, uint64_t *bits)
{
    bool is_negative;
    uint64_t size, most = (kind.is_wide ? UINT64_MAX : UINT32_MAX) >> kind.is_signed;
    if (!parse_whole(text, &is_negative, &size) || (is_negative && !kind.is_signed) ||
        size - is_negative > most)
        return false;
    *bits = kind.is_zigzag ? 2 * size - is_negative : is_negative ? -size : size;
    return true;
}

static bool is_either(struct slice text, const char *json, const char *yaml)
{
    return slice_equals(text, slice_of(json)) || slice_equals_ignoring_case(text, slice_of(yaml));
}

static bool parse_real(struct slice text, double *real)
{
    char digits[REAL_TEXT_LIMIT];
    struct decimal decimal;
    *real = is_either(text, "NaN", ".nan")          ? NAN
            : is_either(text, "Infinity", ".inf")   ? INFINITY
            : is_either(text, "-Infinity", "-.inf") ? -INFINITY
                                                    : 0;
    if (!isfinite(*real))
        return true;
    if (text.size >= sizeof digits || !decimal_parse(text, &decimal))
        return false;
    *slice_put(digits, text) = '\0';
    *real = strtod(digits, NULL);
    return isfinite(*real);
}

union single {
    float real;
    uint32_t bits;
};

union twice {
    double real;
    uint64_t bits;
};

bool protobuf_number_parse(const struct protobuf_field *field, struct slice text, uint64_t *bits)
{
    if (field->kind == FIELD_BOOL) {
        *bits = slice_equals_ignoring_case(text, SLICE("true"));
        return *bits || slice_equals_ignoring_case(text, SLICE("false"));
    }
    if (field->kind == FIELD_DOUBLE || field->kind == FIELD_FLOAT) {
        union twice wide;
        if (!parse_real(text, &wide.real))
            return false;
        union single narrow = {(float)wide.real};
        *bits = field->kind == FIELD_DOUBLE ? wide.bits : narrow.bits;
        return field->kind == FIELD_DOUBLE || isfinite(narrow.real) || !isfinite(wide.real);
    }
    const struct protobuf_field *value =
        field->kind == FIELD_ENUM ? name_index_find(&field->type->names, text) : NULL;
    if (value)
        *bits = (uint64_t)(int64_t)value->number;
    return value || parse_integer(integer_kinds[field->kind], text, bits);
}

const char *protobuf_number_expectation(const struct protobuf_field *field)
{
    struct integer_kind kind = integer_kinds[field->kind];
    if (field->kind == FIELD_BOOL)
        return "true or false";
    if (field->kind == FIELD_DOUBLE || field->kind == FIELD_FLOAT)
        return field->kind == FIELD_DOUBLE ? "a number" : "a number that fits a float";
    if (kind.is_signed)
        return kind.is_wide ? "a whole number that fits an int64"
                            : "a whole number that fits an int32";
    return kind.is_wide ? "a whole number that fits a uint64" : "a whole number that fits a uint32";
}

/* With the fewest digits that give the same number back. */
static void add_real(struct text *json, double real, enum field_kind kind)
{
    if (!isfinite(real)) {
        text_format(json, "\"%s\"", isnan(real) ? "NaN" : real > 0 ? "Infinity" : "-Infinity");
        return;
    }
    char digits[2 * DBL_DECIMAL_DIG];
    for (int count = kind == FIELD_FLOAT ? FLT_DIG : DBL_DIG; count <= DBL_DECIMAL_DIG; count++) {
        (void)snprintf(digits, sizeof digits, "%.*g", count, real);
        if ((kind == FIELD_FLOAT ? strtof(digits, NULL) : strtod(digits, NULL)) == real)
            break;
    }
    text_add(json, slice_of(digits));
}

static void add_integer(struct text *json, struct integer_kind kind, uint64_t bits)
{
    if (!kind.is_wide)
        bits = kind.is_signed && !kind.is_zigzag ? (uint64_t)(int32_t)bits : (uint32_t)bits;
    if (kind.is_zigzag)
        bits = bits >> 1 ^ -(bits & 1);
    bool is_negative = kind.is_signed && (int64_t)bits < 0;
    char digits[DECIMAL_SIZE];
    text_add(json, slice_first(SLICE("-"), is_negative));
    text_add(json, slice_from_number(digits, is_negative ? -bits : bits));
}

void protobuf_number_add_json(struct text *json, const struct protobuf_field *field, uint64_t bits,
                              enum number_place place)
{
    struct integer_kind kind = integer_kinds[field->kind];
    const struct protobuf_field *value =
        field->kind == FIELD_ENUM ? type_field_numbered(field->type, (int32_t)bits) : NULL;
    if (value && field->type->form == FORM_NULL) {
        text_add(json, SLICE("null"));
        return;
    }
    struct slice quote = slice_first(SLICE("\""), value || kind.is_wide || place == NUMBER_AS_KEY);
    text_add(json, quote);
    if (value)
        text_add(json, slice_of(value->name));
    else if (field->kind == FIELD_BOOL)
        text_add(json, bits ? SLICE("true") : SLICE("false"));
    else if (field->kind == FIELD_FLOAT)
        add_real(json, (union single){.bits = (uint32_t)bits}.real, FIELD_FLOAT);
    else if (field->kind == FIELD_DOUBLE)
        add_real(json, (union twice){.bits = bits}.real, FIELD_DOUBLE);
    else
        add_integer(json, kind, bits);
    text_add(json, quote);
}
