#include "load/protobuf/encode.h"

#include "base/strings/base64.h"
#include "base/strings/utf8.h"
#include "load/protobuf/number.h"
#include "load/protobuf/time_text.h"
#include "load/util/decimal.h"

#include <stdarg.h>
#include <stdio.h>

enum { MOST_MISTAKES = 20, LONGEST_NAME_SHOWN = 100 };

#define SHOWN(name) SLICE_FORMAT(slice_first(name, LONGEST_NAME_SHOWN))
#define TYPE_KEY SLICE("@type")

/* An input, with the key that messages call it by: in a list, that of the list. */
struct place {
    const struct protobuf_input *input;
    struct slice label;
};

static bool has_stopped(const struct protobuf_encoder *encoder)
{
    return encoder->error || encoder->mistakes >= MOST_MISTAKES;
}

PRINTF_LIKE(3)
static void refuse(struct protobuf_encoder *encoder, struct encoding_mistake mistake,
                   const char *format, ...)
{
    struct problem problem;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(problem.text, sizeof problem.text, format, arguments);
    va_end(arguments);
    mistake.text = problem.text;
    mistake.hint = mistake.hint ?: "";
    encoder->mistakes++;
    encoder->refuse(encoder, &mistake);
}

static bool is_scalar(const struct protobuf_input *input)
{
    return input->kind == INPUT_STRING || input->kind == INPUT_PLAIN || input->kind == INPUT_JSON;
}

static void expect(struct protobuf_encoder *encoder, struct place place, const char *wanted)
{
    static const char *const others[INPUT_LATE + 1] = {
        [INPUT_NULL] = ", got null", [INPUT_LIST] = ", got a list", [INPUT_MAP] = ", got a map"};
    refuse(encoder, (struct encoding_mistake){place.input, .quotes_value = is_scalar(place.input)},
           "%.*s: expected %s%s", SHOWN(place.label), wanted, others[place.input->kind] ?: "");
}

/* For a scalar that is not among `names`, which are those of `owner`. */
static void expect_name(struct protobuf_encoder *encoder, struct place place, const char *what,
                        const char *owner, const struct name_index *names, struct slice name)
{
    TEXT(hint);
    name_index_add_hint(names, name, &hint);
    refuse(encoder, (struct encoding_mistake){place.input, .quotes_value = true, .hint = hint.data},
           "%.*s: expected %s %s", SHOWN(place.label), what, owner);
}

/* Returns false if there is nothing to encode. */
static bool evaluate(struct protobuf_encoder *encoder, struct protobuf_input *input)
{
    if (!has_stopped(encoder) && input->kind == INPUT_LATE)
        encoder->error = encoder->evaluate(encoder, input);
    if (input->kind == INPUT_JSON && slice_equals(input->text, SLICE("null")))
        input->kind = INPUT_NULL;
    return !has_stopped(encoder) && input->kind != INPUT_LATE;
}

/* JSON text is parsed only where it cannot stand for itself, as it does in a string. */
static bool open_json(struct protobuf_encoder *encoder, struct protobuf_input *input)
{
    int result = input->kind == INPUT_JSON ? input_parse_json(input, encoder->arena) : 0;
    if (result == -EINVAL)
        refuse(encoder, (struct encoding_mistake){.input = input}, "a value is nested too deeply");
    else
        encoder->error = encoder->error ?: result;
    return result == 0;
}

static void *allocate(struct protobuf_encoder *encoder, size_t count, size_t size)
{
    void *memory = arena_array(encoder->arena, count, size);
    if (!memory)
        encoder->error = -ENOMEM;
    return memory;
}

static bool is_utf8(struct slice text)
{
    uint32_t code;
    for (size_t size; text.size; text = slice_after(text, size))
        if (!(size = (unsigned char)*text.data < 0x80 ? 1 : utf8_decode(text, &code)))
            return false;
    return true;
}

/* A field with no presence is not sent while it has its default. */
static bool sends_default(const struct protobuf_field *field)
{
    return field->has_presence || field->is_repeated;
}

static void add_string(struct protobuf_encoder *encoder, const struct protobuf_field *field,
                       struct place place)
{
    struct slice text = place.input->text, bytes = text;
    if (field->kind == FIELD_BYTES) {
        char *storage = allocate(encoder, text.size, 1);
        if (!storage)
            return;
        struct slice unpadded = slice_chop(slice_chop(text, '='), '=');
        if (!is_scalar(place.input) || !(base64_decode(text, BASE64_STANDARD, storage, &bytes) ||
                                         base64_decode(unpadded, BASE64_URL, storage, &bytes)))
            expect(encoder, place, "bytes in base64");
    } else if (!is_scalar(place.input) || !is_utf8(text)) {
        expect(encoder, place, is_scalar(place.input) ? "text in UTF-8" : "a string");
    }
    if (bytes.size || sends_default(field))
        protobuf_add_bytes(encoder->into, (unsigned)field->number, bytes);
}

static void add_number(struct protobuf_encoder *encoder, const struct protobuf_field *field,
                       struct place place)
{
    const struct protobuf_input *input = place.input;
    uint64_t bits = 0;
    bool is_valid = is_scalar(input) ? protobuf_number_parse(field, input->text, &bits)
                                     : input->kind == INPUT_NULL && field->type &&
                                           field->type->form == FORM_NULL;
    if (!is_valid && field->type && is_scalar(input))
        expect_name(encoder, place, "a value of", field->type->name, &field->type->names,
                    input->text);
    else if (!is_valid)
        expect(encoder, place,
               field->type ? "a value of an enum" : protobuf_number_expectation(field));
    if (!bits && !sends_default(field))
        return;
    if (!field->is_packed)
        protobuf_add_tag(encoder->into, (unsigned)field->number, field_wire_type(field));
    protobuf_add_bits(encoder->into, field_wire_type(field), bits);
}

static void add_message(struct protobuf_encoder *encoder, const struct protobuf_type *type,
                        struct place place);

/* A single field, or one item of a list. */
static void add_item(struct protobuf_encoder *encoder, const struct protobuf_field *field,
                     struct place place)
{
    unsigned number = (unsigned)field->number;
    if (field->kind == FIELD_MESSAGE) {
        size_t start = protobuf_begin(encoder->into, number);
        add_message(encoder, field->type, place);
        protobuf_end(encoder->into, start);
    } else if (field->kind == FIELD_GROUP) {
        protobuf_add_tag(encoder->into, number, WIRE_GROUP);
        add_message(encoder, field->type, place);
        protobuf_add_tag(encoder->into, number, WIRE_GROUP_END);
    } else if (field_wire_type(field) == WIRE_SIZED) {
        add_string(encoder, field, place);
    } else {
        add_number(encoder, field, place);
    }
}

static void add_map_entry(struct protobuf_encoder *encoder, const struct protobuf_field *map,
                          const struct protobuf_input *value, struct slice label)
{
    struct protobuf_input key = {INPUT_STRING, .text = value->key, .origin = value->origin};
    size_t start = protobuf_begin(encoder->into, (unsigned)map->number);
    add_item(encoder, &map->type->fields.items[0], (struct place){&key, label});
    add_item(encoder, &map->type->fields.items[1], (struct place){value, value->key});
    protobuf_end(encoder->into, start);
}

static void add_repeated(struct protobuf_encoder *encoder, const struct protobuf_field *field,
                         struct place place)
{
    struct protobuf_input list = *place.input;
    bool is_map = field_is_map(field);
    if (!open_json(encoder, &list))
        return;
    if (list.kind != (is_map ? INPUT_MAP : INPUT_LIST)) {
        expect(encoder, (struct place){&list, place.label}, is_map ? "a map" : "a list");
        return;
    }
    bool packs = field->is_packed && list.members.count;
    size_t start = packs ? protobuf_begin(encoder->into, (unsigned)field->number) : 0;
    for (size_t i = 0; i < list.members.count; i++) {
        struct protobuf_input item = list.members.items[i];
        if (!evaluate(encoder, &item))
            continue;
        if (is_map)
            add_map_entry(encoder, field, &item, place.label);
        else
            add_item(encoder, field, (struct place){&item, place.label});
    }
    if (packs)
        protobuf_end(encoder->into, start);
}

static void add_field(struct protobuf_encoder *encoder, const struct protobuf_field *field,
                      struct place place)
{
    (field->is_repeated ? add_repeated : add_item)(encoder, field, place);
}

static bool takes_null(const struct protobuf_field *field)
{
    return !field->is_repeated && field->type &&
           (field->type->form == FORM_VALUE || field->type->form == FORM_NULL);
}

static void refuse_key(struct protobuf_encoder *encoder, const struct protobuf_type *type,
                       const struct protobuf_input *member)
{
    TEXT(hint);
    name_index_add_hint(&type->names, member->key, &hint);
    refuse(encoder, (struct encoding_mistake){member, MISTAKE_IN_KEY, .hint = hint.data},
           "%s has no field \"%.*s\"", type->name, SHOWN(member->key));
}

/* `given` has a place for each field, and then for each oneof. */
static bool claim(struct protobuf_encoder *encoder, const struct protobuf_type *type,
                  const struct protobuf_field *field, const struct protobuf_input *member,
                  const char **given)
{
    const char **own = &given[field - type->fields.items];
    const char **shared = field->oneof ? &given[type->fields.count + field->oneof - 1] : own;
    struct encoding_mistake mistake = {member, .part = MISTAKE_IN_KEY};
    if (*own)
        refuse(encoder, mistake, "%s is given twice", field->name);
    else if (*shared)
        refuse(encoder, mistake, "give either %s or %s: they are in one oneof", *shared,
               field->name);
    else
        return (*own = *shared = field->name);
    return false;
}

/* `other` is a member that is no field, or NULL. */
static void add_fields(struct protobuf_encoder *encoder, const struct protobuf_type *type,
                       struct place place, const struct protobuf_input *other)
{
    const struct protobuf_input *map = place.input;
    if (map->kind != INPUT_MAP) {
        expect(encoder, place, "a map of fields");
        return;
    }
    const char **given = allocate(encoder, type->fields.count + type->oneof_count, sizeof *given);
    for (size_t i = 0; i < map->members.count && !has_stopped(encoder); i++) {
        if (&map->members.items[i] == other)
            continue;
        struct protobuf_input member = map->members.items[i];
        const struct protobuf_field *field = name_index_find(&type->names, member.key);
        bool is_known = field && evaluate(encoder, &member);
        if (!field)
            refuse_key(encoder, type, &member);
        else if ((member.kind != INPUT_NULL || takes_null(field)) &&
                 claim(encoder, type, field, &member, given) && is_known)
            add_field(encoder, field, (struct place){&member, member.key});
    }
    for (size_t i = 0; i < type->fields.count && !has_stopped(encoder); i++)
        if (type->fields.items[i].is_required && !given[i])
            refuse(encoder, (struct encoding_mistake){.input = map}, "%s needs the field %s",
                   type->name, type->fields.items[i].name);
}

static const struct protobuf_input *find_member(const struct protobuf_input *map, struct slice key)
{
    for (size_t i = 0; map->kind == INPUT_MAP && i < map->members.count; i++)
        if (slice_equals(map->members.items[i].key, key))
            return &map->members.items[i];
    return NULL;
}

static void add_packed_message(struct protobuf_encoder *encoder, const struct protobuf_type *type,
                               struct place place)
{
    const struct protobuf_input *value = find_member(place.input, SLICE("value"));
    if (type_is_ordinary(type)) {
        add_fields(encoder, type, place, find_member(place.input, TYPE_KEY));
    } else if (!value || place.input->members.count != 2) {
        refuse(encoder, (struct encoding_mistake){.input = place.input},
               "an Any of %s has the keys @type and value", type->name);
    } else {
        struct protobuf_input known = *value;
        if (evaluate(encoder, &known))
            add_message(encoder, type, (struct place){&known, place.label});
    }
}

static void add_any(struct protobuf_encoder *encoder, struct place place)
{
    const struct protobuf_input *named = find_member(place.input, TYPE_KEY);
    if (!named) {
        if (place.input->kind != INPUT_MAP || place.input->members.count)
            refuse(encoder, (struct encoding_mistake){.input = place.input},
                   "%.*s: expected a map with the key \"@type\"", SHOWN(place.label));
        return;
    }
    struct protobuf_input url = *named;
    if (!evaluate(encoder, &url))
        return;
    const struct protobuf_type *type = descriptor_set_find_url(encoder->set, url.text);
    if (!type) {
        expect(encoder, (struct place){&url, TYPE_KEY},
               "type.googleapis.com/ and the full name of a message in the descriptors");
        return;
    }
    protobuf_add_bytes(encoder->into, ANY_TYPE_URL, url.text);
    size_t start = protobuf_begin(encoder->into, ANY_VALUE);
    add_packed_message(encoder, type, place);
    protobuf_end(encoder->into, start);
}

static void add_time(struct protobuf_encoder *encoder, enum type_form form, struct place place)
{
    struct protobuf_time time = {0};
    bool is_timestamp = form == FORM_TIMESTAMP;
    if (!is_scalar(place.input) ||
        !(is_timestamp ? timestamp_parse : duration_text_parse)(place.input->text, &time))
        expect(encoder, place,
               is_timestamp ? "a time such as 2030-01-31T12:00:00Z" : "seconds, such as 1.5s");
    if (time.seconds)
        protobuf_add_unsigned(encoder->into, TIME_SECONDS, (uint64_t)time.seconds);
    if (time.nanos)
        protobuf_add_unsigned(encoder->into, TIME_NANOS, (uint64_t)time.nanos);
}

static void add_field_mask(struct protobuf_encoder *encoder, struct place place)
{
    if (!is_scalar(place.input) || !is_utf8(place.input->text)) {
        expect(encoder, place, "paths with commas between, such as name,address.city");
        return;
    }
    for (struct slice rest = place.input->text; rest.size;) {
        struct slice path = slice_trim(slice_split(&rest, ','));
        size_t start = protobuf_begin(encoder->into, MASK_PATHS);
        for (size_t i = 0; i < path.size; i++) {
            char letters[] = {'_', ascii_lower(path.data[i])};
            text_add(encoder->into,
                     slice_after((struct slice){letters, 2}, letters[1] == path.data[i]));
        }
        protobuf_end(encoder->into, start);
    }
}

/* Which field of a Value holds the input. */
static int value_number_of(const struct protobuf_input *input)
{
    static const int numbers[] = {[INPUT_NULL] = VALUE_NULL,
                                  [INPUT_STRING] = VALUE_STRING,
                                  [INPUT_LIST] = VALUE_LIST,
                                  [INPUT_MAP] = VALUE_STRUCT};
    struct decimal decimal;
    uint64_t bits;
    if (input->kind != INPUT_PLAIN)
        return numbers[input->kind];
    if (protobuf_number_parse(&(struct protobuf_field){.kind = FIELD_BOOL}, input->text, &bits))
        return VALUE_BOOL;
    return decimal_parse(input->text, &decimal) ? VALUE_NUMBER : VALUE_STRING;
}

static void add_by_form(struct protobuf_encoder *encoder, const struct protobuf_type *type,
                        struct place place)
{
    switch (type->form) {
    case FORM_ANY:
        add_any(encoder, place);
        break;
    case FORM_TIMESTAMP:
    case FORM_DURATION:
        add_time(encoder, type->form, place);
        break;
    case FORM_FIELD_MASK:
        add_field_mask(encoder, place);
        break;
    case FORM_WRAPPER:
        add_field(encoder, type->fields.items, place);
        break;
    case FORM_VALUE:
        add_item(encoder, type_field_numbered(type, value_number_of(place.input)), place);
        break;
    default:
        add_fields(encoder, type, place, NULL);
    }
}

static void add_message(struct protobuf_encoder *encoder, const struct protobuf_type *type,
                        struct place place)
{
    struct protobuf_input input = *place.input;
    if (++encoder->depth > PROTOBUF_DEPTH_LIMIT)
        refuse(encoder, (struct encoding_mistake){.input = &input},
               "messages can be nested at most %d deep", PROTOBUF_DEPTH_LIMIT);
    else if (type->form == FORM_WRAPPER || open_json(encoder, &input))
        add_by_form(encoder, type, (struct place){&input, place.label});
    encoder->depth--;
}

int protobuf_encode(struct protobuf_encoder *encoder, const struct protobuf_type *type,
                    const struct protobuf_input *message, struct text *into)
{
    struct protobuf_input input = *message;
    encoder->into = into;
    if (evaluate(encoder, &input))
        add_message(encoder, type, (struct place){&input, SLICE("message")});
    return encoder->error ?: into->failed ? -ENOMEM : encoder->mistakes ? -EINVAL : 0;
}
