#include "http/query.h"

/* Takes one byte, or one escape, from `rest`, which is not empty. */
static char take_decoded(struct slice *rest)
{
    char first = rest->data[0];
    int high = first == '%' && rest->size > 2 ? ascii_hex_value(rest->data[1]) : -1;
    int low = high < 0 ? -1 : ascii_hex_value(rest->data[2]);
    *rest = slice_after(*rest, low < 0 ? 1 : 3);
    return (char)(low >= 0 ? high * 16 + low : first == '+' ? ' ' : first);
}

static bool decodes_to(struct slice encoded, struct slice plain)
{
    for (size_t i = 0; i < plain.size; i++)
        if (encoded.size == 0 || take_decoded(&encoded) != plain.data[i])
            return false;
    return encoded.size == 0;
}

struct slice http_query_next(struct slice *rest, struct slice name)
{
    while (rest->size > 0) {
        struct slice value = slice_split(rest, '&');
        if (value.size > 0 && decodes_to(slice_split(&value, '='), name))
            return value.size ? value : SLICE("");
    }
    return (struct slice){0};
}

struct slice http_query_decode(struct slice text, char *into)
{
    size_t size = 0;
    while (text.size > 0)
        into[size++] = take_decoded(&text);
    return (struct slice){into, size};
}
