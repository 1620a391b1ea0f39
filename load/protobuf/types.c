#include "load/protobuf/types.h"

#include "config/value/suggest.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_NAMES_SHOWN = 8, LONGEST_MISTYPED = 256 };

static int compare_to_name(const void *key, const void *element)
{
    struct slice a = *(const struct slice *)key;
    struct slice b = slice_of(((const struct named *)element)->name);
    int order = a.size ? memcmp(a.data, b.data, MIN(a.size, b.size)) : 0;
    return order ?: (a.size > b.size) - (a.size < b.size);
}

const void *name_index_find(const struct name_index *index, struct slice name)
{
    const struct named *found =
        index->count ? bsearch(&name, index->items, index->count, sizeof *found, compare_to_name)
                     : NULL;
    return found ? found->item : NULL;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct named *)a)->name, ((const struct named *)b)->name);
}

void name_index_sort(struct name_index *index)
{
    if (index->count)
        qsort(index->items, index->count, sizeof *index->items, compare_names);
}

void name_index_add_hint(const struct name_index *index, struct slice mistyped, struct text *into)
{
    char word[LONGEST_MISTYPED];
    (void)snprintf(word, sizeof word, "%.*s", SLICE_FORMAT(mistyped));
    struct suggestion suggestion = {.word = word};
    for (size_t i = 0; i < index->count; i++)
        suggestion_offer(&suggestion, index->items[i].name);
    if (suggestion.best) {
        text_format(into, "; did you mean \"%s\"?", suggestion.best);
        return;
    }
    for (size_t i = 0; i < MIN(index->count, MOST_NAMES_SHOWN); i++)
        text_format(into, "%s%s", i ? ", " : "; it has ", index->items[i].name);
    if (index->count > MOST_NAMES_SHOWN)
        text_add(into, SLICE(" and more"));
}

static int compare_to_number(const void *key, const void *element)
{
    int64_t a = *(const int64_t *)key, b = ((const struct protobuf_field *)element)->number;
    return (a > b) - (a < b);
}

const struct protobuf_field *type_field_numbered(const struct protobuf_type *type, int64_t number)
{
    const struct protobuf_field *fields = type->fields.items;
    const struct protobuf_field *found =
        type->fields.count
            ? bsearch(&number, fields, type->fields.count, sizeof *fields, compare_to_number)
            : NULL;
    /* Of an enum's aliases, the first is the name. */
    while (found && found > fields && found[-1].number == number)
        found--;
    return found;
}

const struct protobuf_type *descriptor_set_find_url(const struct descriptor_set *set,
                                                    struct slice url)
{
    const char *slash = url.size ? memrchr(url.data, '/', url.size) : NULL;
    const struct protobuf_type *type =
        slash ? name_index_find(&set->types, slice_after(url, (size_t)(slash + 1 - url.data)))
              : NULL;
    return type && !type_is_enum(type) ? type : NULL;
}

enum wire_type field_wire_type(const struct protobuf_field *field)
{
    switch (field->kind) {
    case FIELD_DOUBLE:
    case FIELD_FIXED64:
    case FIELD_SFIXED64:
        return WIRE_64_BITS;
    case FIELD_FLOAT:
    case FIELD_FIXED32:
    case FIELD_SFIXED32:
        return WIRE_32_BITS;
    case FIELD_STRING:
    case FIELD_BYTES:
    case FIELD_MESSAGE:
        return WIRE_SIZED;
    case FIELD_GROUP:
        return WIRE_GROUP;
    default:
        return WIRE_VARINT;
    }
}
