#include "load/json_lookup.h"

#include <float.h>
#include <stdlib.h>

enum { DEPTH_LIMIT = 200 };

static bool is_too_deep(struct slice text)
{
    int depth = 0;
    bool in_string = false;
    for (size_t i = 0; i < text.size && depth <= DEPTH_LIMIT; i++) {
        char letter = text.data[i];
        if (letter == '"')
            in_string = !in_string;
        else if (in_string)
            i += letter == '\\';
        else
            depth += (letter == '[' || letter == '{') - (letter == ']' || letter == '}');
    }
    return depth > DEPTH_LIMIT;
}

json_t *json_lookup_parse(struct slice text)
{
    if (slice_starts_with(text, SLICE("\xef\xbb\xbf")))
        text = slice_after(text, 3);
    if (!text.size || is_too_deep(text))
        return NULL;
    size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL;
    json_error_t error;
    json_t *root = json_loadb(text.data, text.size, flags, &error);
    /* One integer beyond 64 bits must not hide all the rest. */
    if (!root && json_error_code(&error) == json_error_numeric_overflow)
        return json_loadb(text.data, text.size, flags | JSON_DECODE_INT_AS_REAL, NULL);
    return root;
}

static const json_t *member_of(const json_t *object, struct slice token, struct arena *arena)
{
    char *key = arena_allocate(arena, token.size);
    if (!key)
        return NULL;
    size_t size = 0;
    for (size_t i = 0; i < token.size; i++, size++) {
        key[size] = token.data[i];
        if (token.data[i] == '~' && token.data[++i] == '1')
            key[size] = '/';
    }
    return json_object_getn(object, key, size);
}

static const json_t *item_of(const json_t *array, struct slice token)
{
    uint64_t index;
    bool is_index = slice_to_number(token, &index) && (token.size == 1 || *token.data != '0');
    return is_index ? json_array_get(array, index) : NULL;
}

const json_t *json_lookup(const json_t *root, struct slice pointer, struct arena *arena)
{
    const json_t *value = root;
    while (value && pointer.size) {
        struct slice rest = slice_after(pointer, 1), token = slice_split(&rest, '/');
        pointer = slice_after(pointer, 1 + token.size);
        value = json_is_array(value) ? item_of(value, token) : member_of(value, token, arena);
    }
    return value;
}

static struct slice dump(const json_t *value, size_t flags, struct arena *arena)
{
    flags |= JSON_COMPACT | JSON_ENCODE_ANY;
    size_t size = json_dumpb(value, NULL, 0, flags);
    char *text = arena_allocate(arena, size);
    return (struct slice){text, text ? json_dumpb(value, text, size, flags) : 0};
}

struct slice json_lookup_text(const json_t *value, struct arena *arena)
{
    if (json_is_string(value))
        return (struct slice){json_string_value(value), json_string_length(value)};
    /* So that 0.1 does not come back as 0.10000000000000001. */
    for (int digits = DBL_DIG; json_is_real(value) && digits < DBL_DECIMAL_DIG; digits++) {
        struct slice text = dump(value, (size_t)JSON_REAL_PRECISION(digits), arena);
        if (json_lookup_is_number(value, text))
            return text;
    }
    return dump(value, 0, arena);
}

bool json_lookup_is_number(const json_t *value, struct slice text)
{
    json_t *other = json_is_number(value) ? json_lookup_parse(text) : NULL;
    bool is_equal =
        json_is_integer(value) && json_is_integer(other)
            ? json_equal(value, other)
            : json_is_number(other) && json_number_value(value) == json_number_value(other);
    json_decref(other);
    return is_equal;
}
