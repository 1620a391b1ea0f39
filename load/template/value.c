#include "load/template/value.h"

static bool take_one_of(struct slice *rest, const char *letters)
{
    bool is_there = rest->size && *rest->data && strchr(letters, *rest->data);
    *rest = slice_after(*rest, is_there);
    return is_there;
}

static bool take_digits(struct slice *rest)
{
    size_t size = rest->size;
    while (take_one_of(rest, "0123456789"))
        ;
    return rest->size < size;
}

bool is_json_number(struct slice text)
{
    take_one_of(&text, "-");
    if (!take_one_of(&text, "0") && !take_digits(&text))
        return false;
    if (take_one_of(&text, ".") && !take_digits(&text))
        return false;
    if (!take_one_of(&text, "eE"))
        return text.size == 0;
    take_one_of(&text, "+-");
    return take_digits(&text) && text.size == 0;
}

struct value value_of_plain(struct slice text)
{
    return (struct value){text, is_json_number(text) || slice_equals(text, SLICE("true")) ||
                                    slice_equals(text, SLICE("false"))};
}
