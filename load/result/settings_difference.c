#include "load/result/settings_difference.h"

#include "base/memory.h"

/* Where the first line that two texts do not share begins; 0 for other values. */
static size_t shared_lines_size(const json_t *a, const json_t *b)
{
    const char *first = json_string_value(a), *second = json_string_value(b);
    size_t size = 0;
    for (size_t i = 0; first && second && first[i] && first[i] == second[i]; i++)
        size = first[i] == '\n' ? i + 1 : size;
    return size;
}

static void write_value(struct text *into, const json_t *value, size_t skipped)
{
    json_auto_t *rest = skipped ? json_string(json_string_value(value) + skipped) : NULL;
    char *dump = json_dumps(rest ?: value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    text_format(into, "%.60s", dump && !json_is_null(value) ? dump : "none");
    free(dump);
}

static void write_values(struct text *into, const char *place, const json_t *a, const json_t *b)
{
    size_t skipped = shared_lines_size(a, b);
    text_format(into, "%s%s (", into->size ? ", " : "", place);
    write_value(into, a, skipped);
    text_add(into, SLICE(" against "));
    write_value(into, b, skipped);
    text_add(into, SLICE(")"));
}

static void write_differences(struct text *into, const char *place, json_t *a, json_t *b);

static void write_member(struct text *into, const char *place, const char *key, json_t *a,
                         json_t *b)
{
    TEXT(inner);
    text_format(&inner, "%s%s%s", place, *place ? "." : "", key);
    write_differences(into, must(inner.data), a, b);
}

static void write_differences(struct text *into, const char *place, json_t *a, json_t *b)
{
    const char *key;
    json_t *value;
    if (json_is_object(a) && json_is_object(b)) {
        json_object_foreach(a, key, value)
            write_member(into, place, key, value, json_object_get(b, key));
        json_object_foreach(b, key, value)
            if (!json_object_get(a, key))
                write_member(into, place, key, NULL, value);
    } else if (json_array_size(a) > 0 && json_array_size(a) == json_array_size(b)) {
        char digits[DECIMAL_SIZE + 1] = {0};
        for (size_t i = 0; i < json_array_size(a); i++)
            write_member(into, place, slice_from_number(digits, i).data, json_array_get(a, i),
                         json_array_get(b, i));
    } else if (!json_equal(a ?: json_null(), b ?: json_null())) {
        write_values(into, place, a, b);
    }
}

static json_t *copy_without(json_t *settings, const char *const *keys)
{
    json_t *copy = must(json_copy(settings));
    for (; *keys; keys++)
        json_object_del(copy, *keys);
    return copy;
}

void settings_write_differences(struct text *into, json_t *a, json_t *b, const char *const *ignored)
{
    json_auto_t *first = copy_without(a, ignored);
    json_auto_t *second = copy_without(b, ignored);
    write_differences(into, "", first, second);
}
