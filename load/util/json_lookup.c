#include "load/util/json_lookup.h"

#include "load/util/decimal.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>

yyjson_doc *json_lookup_parse(struct slice text, yyjson_read_flag flags, yyjson_read_err *error)
{
    return yyjson_read_opts((char *)text.data, text.size, flags | YYJSON_READ_NUMBER_AS_RAW, NULL,
                            error);
}

static bool token_names(struct slice token, yyjson_val *key)
{
    const char *name = yyjson_get_str(key), *end = name + yyjson_get_len(key);
    for (size_t i = 0; i < token.size; i++) {
        char letter = token.data[i];
        if (letter == '~' && token.data[++i] == '1')
            letter = '/';
        if (name == end || *name++ != letter)
            return false;
    }
    return name == end;
}

static yyjson_val *member_of(yyjson_val *object, struct slice token)
{
    yyjson_val *last = NULL;
    yyjson_obj_iter members = yyjson_obj_iter_with(object);
    for (yyjson_val *key; (key = yyjson_obj_iter_next(&members));)
        if (token_names(token, key))
            last = yyjson_obj_iter_get_val(key);
    return last;
}

static yyjson_val *item_of(yyjson_val *array, struct slice token)
{
    uint64_t index;
    bool is_index = slice_to_number(token, &index) && (token.size == 1 || *token.data != '0');
    return is_index ? yyjson_arr_get(array, index) : NULL;
}

yyjson_val *json_lookup(yyjson_val *root, struct slice pointer)
{
    yyjson_val *value = root;
    while (value && pointer.size) {
        struct slice rest = slice_after(pointer, 1), token = slice_split(&rest, '/');
        pointer = slice_after(pointer, 1 + token.size);
        value = yyjson_is_arr(value) ? item_of(value, token) : member_of(value, token);
    }
    return value;
}

/* Splits a pointer round its first wildcard. Returns false if it has none. */
static bool split_at_wildcard(struct slice pointer, struct slice *before, struct slice *after)
{
    for (*after = pointer; after->size;) {
        struct slice rest = slice_after(*after, 1), token = slice_split(&rest, '/');
        *before = slice_first(pointer, pointer.size - after->size);
        *after = slice_after(*after, 1 + token.size);
        if (slice_equals(token, SLICE("*")))
            return true;
    }
    return false;
}

size_t json_pointer_wildcards(struct slice pointer)
{
    size_t count = 0;
    for (struct slice before; split_at_wildcard(pointer, &before, &pointer);)
        count++;
    return count;
}

static bool visit_matches(yyjson_val *root, struct slice pointer, json_visitor *visit,
                          void *context)
{
    struct slice before, after;
    if (!split_at_wildcard(pointer, &before, &after)) {
        yyjson_val *value = json_lookup(root, pointer);
        return !value || visit(context, value);
    }
    yyjson_val *parent = json_lookup(root, before);
    yyjson_arr_iter items = yyjson_arr_iter_with(parent);
    for (yyjson_val *item; (item = yyjson_arr_iter_next(&items));)
        if (!visit_matches(item, after, visit, context))
            return false;
    yyjson_obj_iter members = yyjson_obj_iter_with(parent);
    for (yyjson_val *key; (key = yyjson_obj_iter_next(&members));)
        if (!visit_matches(yyjson_obj_iter_get_val(key), after, visit, context))
            return false;
    return true;
}

void json_lookup_each(yyjson_val *root, struct slice pointer, json_visitor *visit, void *context)
{
    yyjson_val *list = json_pointer_wildcards(pointer) ? NULL : json_lookup(root, pointer);
    if (yyjson_is_arr(list))
        visit_matches(list, SLICE("/*"), visit, context);
    else
        visit_matches(root, pointer, visit, context);
}

struct slice json_lookup_text(yyjson_val *value, struct arena *arena)
{
    if (yyjson_is_str(value) || yyjson_is_raw(value))
        return (struct slice){yyjson_get_str(value) ?: yyjson_get_raw(value),
                              yyjson_get_len(value)};
    size_t size;
    char *written = yyjson_val_write(value, 0, &size);
    struct slice text = written ? ARENA_JOIN(arena, {written, size}) : (struct slice){0};
    free(written);
    return text;
}

/* A server that prints doubles to 17 digits writes 19.9 as 19.899999999999999. */
static bool is_printed_double(struct decimal printed, struct slice text)
{
    char digits[2 * DBL_DECIMAL_DIG];
    if (text.size >= sizeof digits || printed.exponent >= DBL_DIG)
        return false;
    *slice_put(digits, text) = '\0';
    int size = snprintf(digits, sizeof digits, "%.*g", DBL_DECIMAL_DIG, strtod(digits, NULL));
    struct decimal rounded;
    return decimal_parse((struct slice){digits, (size_t)size}, &rounded) &&
           printed.digits.size >= DBL_DIG && decimal_compare(printed, rounded) == 0;
}

bool json_lookup_is_number(yyjson_val *value, struct slice text)
{
    struct decimal own, other;
    return yyjson_is_raw(value) &&
           decimal_parse((struct slice){yyjson_get_raw(value), yyjson_get_len(value)}, &own) &&
           decimal_parse(slice_trim(text), &other) &&
           (decimal_compare(own, other) == 0 ||
            (other.digits.size <= DBL_DIG && is_printed_double(own, text)));
}
