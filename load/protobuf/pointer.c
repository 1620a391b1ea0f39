#include "load/protobuf/pointer.h"

enum { LONGEST_TOKEN_SHOWN = 100 };

static void add_token(struct text *into, const char *name)
{
    text_add(into, SLICE("/"));
    for (const char *at = name; *at; at++)
        text_add(into, *at == '~' ? SLICE("~0") : *at == '/' ? SLICE("~1") : (struct slice){at, 1});
}

/* Whether its type leaves open what is inside it. */
static bool is_open(const struct protobuf_field *field)
{
    return field->type && !field->is_repeated &&
           (field->type->form == FORM_ANY || field->type->form == FORM_VALUE);
}

/* Moves `at` to what the token names inside it. */
static bool step(struct protobuf_field *at, struct slice token, struct text *into,
                 struct text *mistake)
{
    uint64_t index;
    if (!at->is_repeated) {
        if (!at->type || !type_is_ordinary(at->type)) {
            text_format(mistake, "%s is a single value, with nothing inside", at->name);
            return false;
        }
        const struct protobuf_field *field = name_index_find(&at->type->names, token);
        if (!field) {
            text_format(mistake, "%s has no field \"%.*s\"", at->type->name,
                        SLICE_FORMAT(slice_first(token, LONGEST_TOKEN_SHOWN)));
            name_index_add_hint(&at->type->names, token, mistake);
            return false;
        }
        add_token(into, field->json_name);
        *at = *field;
        return true;
    }
    if (field_is_map(at)) {
        *at = at->type->fields.items[1];
    } else if (slice_to_number(token, &index) || slice_equals(token, SLICE("*"))) {
        at->is_repeated = false;
    } else {
        text_format(mistake, "%s is a list, so an index such as /0 must follow it", at->name);
        return false;
    }
    text_add(into, SLICE("/"));
    text_add(into, token);
    return true;
}

bool protobuf_pointer_translate(const struct protobuf_type *type, struct slice pointer,
                                struct text *into, struct text *mistake)
{
    struct protobuf_field at = {.name = "the answer", .kind = FIELD_MESSAGE, .type = type};
    while (pointer.size && !is_open(&at)) {
        if (!at.is_repeated && at.type && at.type->form == FORM_WRAPPER) {
            const char *name = at.name;
            at = *at.type->fields.items;
            at.name = name;
        }
        struct slice rest = slice_after(pointer, 1), token = slice_split(&rest, '/');
        if (!step(&at, token, into, mistake))
            return false;
        pointer = slice_after(pointer, 1 + token.size);
    }
    text_add(into, pointer);
    return true;
}
