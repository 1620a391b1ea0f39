#include "http/range.h"

/* A number too large to hold is past the end of any body. */
static bool parse_position(struct slice digits, uint64_t *position)
{
    for (size_t i = 0; i < digits.size; i++)
        if (digits.data[i] < '0' || digits.data[i] > '9')
            return false;
    if (!slice_to_number(digits, position))
        *position = UINT64_MAX;
    return digits.size > 0;
}

/* A range that is outside the body comes out empty. */
static bool parse_range(struct slice text, uint64_t body_size, struct http_range *range)
{
    struct slice last_text = text, first_text = slice_split(&last_text, '-');
    uint64_t first, last = UINT64_MAX;
    if (first_text.size == text.size)
        return false;
    if (first_text.size == 0) {
        uint64_t suffix_size;
        if (!parse_position(last_text, &suffix_size))
            return false;
        first = body_size - MIN(suffix_size, body_size);
    } else if (!parse_position(first_text, &first) ||
               (last_text.size > 0 && !parse_position(last_text, &last)) || last < first) {
        return false;
    }
    *range =
        (struct http_range){first, first < body_size ? MIN(last, body_size - 1) - first + 1 : 0};
    return true;
}

unsigned http_ranges_parse(struct slice value, uint64_t body_size, struct http_ranges *ranges)
{
    ranges->count = 0;
    if (!slice_equals_ignoring_case(slice_split(&value, '='), SLICE("bytes")) || body_size == 0)
        return 200;
    size_t asked = 0;
    uint64_t allowance = body_size;
    while (value.size > 0) {
        struct slice text = slice_trim(slice_split(&value, ','));
        struct http_range range;
        if (text.size == 0)
            continue;
        if (++asked > HTTP_RANGE_LIMIT || !parse_range(text, body_size, &range) ||
            range.size > allowance)
            return 200;
        allowance -= range.size;
        if (range.size > 0)
            ranges->items[ranges->count++] = range;
    }
    return ranges->count > 0 ? 206 : asked > 0 ? 416 : 200;
}
