#include "http/fields.h"

#include "base/error.h"

enum { FIRST_CAPACITY = 16 };

#define SPELLING(constant, spelling) [HTTP_##constant] = SLICE_INIT(spelling),
static const struct slice spellings[HTTP_NAME_COUNT] = {HTTP_NAMES(SPELLING)};

static bool is_punctuation(char byte)
{
    char letter = ascii_lower(byte);
    return (letter < 'a' || letter > 'z') && (letter < '0' || letter > '9');
}

static int fold(char byte)
{
    return is_punctuation(byte) ? '-' : ascii_lower(byte);
}

static bool is_lookalike(struct slice name, const char *spelling)
{
    for (size_t i = 0; i < name.size; i++)
        if (fold(name.data[i]) != fold(spelling[i]))
            return false;
    return true;
}

#define MAY_BE(name, spelling) \
    ((name).size == sizeof(spelling) - 1 && ((name).data[0] | 0x20) == ((spelling)[0] | 0x20))

#define FORWARDED_FAMILY "X-Forwarded-"

static enum http_name family_of(struct slice name)
{
    struct slice start = slice_first(name, strlen(FORWARDED_FAMILY));
    if (!MAY_BE(start, FORWARDED_FAMILY) || !is_lookalike(start, FORWARDED_FAMILY))
        return HTTP_OTHER;
    for (size_t i = 0; i < name.size; i++)
        if (name.data[i] != '-' && is_punctuation(name.data[i]))
            return HTTP_LOOKALIKE;
    return HTTP_FORWARDED_OTHER;
}

/* Unrolled, so that most names are told apart by their size and first letter, as constants. */
enum http_name http_name_of(struct slice name)
{
#define TRY_NAME(constant, spelling)                                                   \
    if (MAY_BE(name, spelling) && (slice_equals(name, SLICE(spelling)) ||              \
                                   slice_equals_ignoring_case(name, SLICE(spelling)))) \
        return HTTP_##constant;
#define TRY_LOOKALIKE(constant, spelling)                       \
    if (MAY_BE(name, spelling) && is_lookalike(name, spelling)) \
        return HTTP_LOOKALIKE;
    HTTP_NAMES(TRY_NAME)
    HTTP_NAMES_FROM_PROXIES(TRY_LOOKALIKE)
    return family_of(name);
}

int http_fields_grow(struct http_fields *fields, struct arena *arena)
{
    uint32_t capacity = MAX(fields->count * 2, FIRST_CAPACITY);
    struct http_field *items = arena_allocate(arena, capacity * sizeof *items);
    if (!items)
        return -ENOMEM;
    if (fields->count)
        memcpy(items, fields->items, fields->count * sizeof *items);
    fields->items = items;
    fields->capacity = capacity;
    return 0;
}

int http_fields_copy(struct http_fields *copy, const struct http_fields *original,
                     struct arena *arena)
{
    struct http_fields fields = *original;
    TRY(http_fields_grow(&fields, arena));
    *copy = fields;
    return 0;
}

int http_fields_add(struct http_fields *fields, struct arena *arena, struct slice name,
                    struct slice value)
{
    return http_fields_append(fields, arena, http_field_of(name, value));
}

int http_fields_set(struct http_fields *fields, struct arena *arena, enum http_name name,
                    struct slice value)
{
    http_fields_remove(fields, HTTP_BIT(name));
    return http_fields_append(fields, arena,
                              (struct http_field){spellings[name], value, .known = name});
}

struct slice http_fields_get(const struct http_fields *fields, enum http_name name)
{
    if (http_fields_has(fields, name))
        for (uint32_t i = 0; i < fields->count; i++)
            if (fields->items[i].known == name)
                return fields->items[i].value;
    return (struct slice){0};
}

struct slice http_fields_next(const struct http_fields *fields, struct slice name, uint32_t *index)
{
    while (*index < fields->count) {
        const struct http_field *field = &fields->items[(*index)++];
        if (slice_equals_ignoring_case(field->name, name))
            return field->value;
    }
    return (struct slice){0};
}

struct slice http_fields_find(const struct http_fields *fields, struct slice name)
{
    return http_fields_next(fields, name, &(uint32_t){0});
}

void http_fields_remove(struct http_fields *fields, uint64_t names)
{
    if (!(fields->present & names))
        return;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < fields->count; i++)
        if (!(HTTP_BIT(fields->items[i].known) & names))
            fields->items[kept++] = fields->items[i];
    fields->count = kept;
    fields->present &= ~names;
}

static inline void remove_where(struct http_fields *fields, struct slice name,
                                bool (*is_same)(struct slice a, struct slice b))
{
    uint32_t kept = 0;
    fields->present = 0;
    for (uint32_t i = 0; i < fields->count; i++) {
        struct http_field field = fields->items[i];
        if (!is_same(field.name, name)) {
            fields->items[kept++] = field;
            fields->present |= HTTP_BIT(field.known);
        }
    }
    fields->count = kept;
}

void http_fields_remove_named(struct http_fields *fields, struct slice name)
{
    remove_where(fields, name, slice_equals_ignoring_case);
}

static bool are_alike(struct slice a, struct slice b)
{
    return a.size == b.size && is_lookalike(a, b.data);
}

void http_fields_remove_alike(struct http_fields *fields, struct slice name)
{
    remove_where(fields, name, are_alike);
}

bool http_list_has(struct slice list, struct slice member)
{
    while (list.size)
        if (slice_equals_ignoring_case(slice_trim(slice_split(&list, ',')), member))
            return true;
    return false;
}
