#include "load/protobuf/descriptor_set.h"

#include "base/memory.h"
#include "load/protobuf/well_known.h"

#include <ctype.h>
#include <stdlib.h>

enum { NAME_LIMIT = 512, MOST_DECLARATIONS = 500000 };

/* The numbers of fields and values in descriptor.proto. Whatever has a name has it first. */
enum { NAME = 1, SET_FILE = 1 };
enum {
    FILE_PACKAGE = 2,
    FILE_MESSAGE = 4,
    FILE_ENUM,
    FILE_SERVICE,
    FILE_OPTIONS = 8,
    FILE_SYNTAX = 12
};
enum { MESSAGE_FIELD = 2, MESSAGE_MESSAGE, MESSAGE_ENUM, MESSAGE_OPTIONS = 7, MESSAGE_ONEOF };
enum {
    MEMBER_NUMBER = 3,
    MEMBER_LABEL,
    MEMBER_KIND,
    MEMBER_TYPE,
    MEMBER_OPTIONS = 8,
    MEMBER_ONEOF,
    MEMBER_JSON_NAME
};
enum { ENUM_VALUE = 2, ENUM_VALUE_NUMBER = 2, SERVICE_METHOD = 2 };
enum { METHOD_INPUT = 2, METHOD_OUTPUT, METHOD_CLIENT_STREAMS = 5, METHOD_SERVER_STREAMS };
enum {
    OPTION_PACKED = 2,
    OPTION_MAP_ENTRY = 7,
    OPTION_FIELD_FEATURES = 21,
    OPTION_FILE_FEATURES = 50
};
enum { FEATURE_PRESENCE = 1, FEATURE_LISTS = 3, FEATURE_MESSAGES = 5 };
enum { LABEL_REQUIRED = 2, LABEL_REPEATED };
enum { PRESENCE_EXPLICIT = 1, PRESENCE_IMPLICIT, PRESENCE_REQUIRED };
enum { LISTS_PACKED = 1, LISTS_EXPANDED, MESSAGES_DELIMITED = 2 };

/* What proto2, proto3 and the editions differ in. */
struct features {
    uint64_t presence, lists, messages;
};

struct reader {
    struct slice whole;
    struct arena *arena;
    struct problem *problem;
    struct text types, methods; /* arrays of struct named */
    size_t declarations;
    struct features features; /* of the file at hand */
};

static int refuse(const struct reader *reader, const char *at, const char *cause)
{
    return problem_set(reader->problem, -EINVAL, "at byte %zu, %s",
                       (size_t)(at - reader->whole.data), cause);
}

/* For each part, before anything is taken from it. */
static int enter(struct reader *reader, struct slice part)
{
    const char *fault = wire_check(part);
    if (fault)
        return refuse(reader, fault, "the data is damaged or cut short");
    if (++reader->declarations > MOST_DECLARATIONS)
        return problem_set(reader->problem, -EINVAL, "it has more than %d declarations",
                           MOST_DECLARATIONS);
    return 0;
}

/* Names go into request paths and messages as they are. */
static int read_name(struct reader *reader, const char *scope, char separator, struct slice name,
                     const char **into)
{
    *into = "";
    bool is_valid = name.size > 0;
    for (size_t i = 0; i < name.size; i++)
        is_valid &=
            isalnum((unsigned char)name.data[i]) || name.data[i] == '_' || name.data[i] == '.';
    if (!is_valid)
        return refuse(reader, name.data, "a name is missing or is not an identifier");
    if (strlen(scope) + name.size >= NAME_LIMIT)
        return refuse(reader, name.data, "a name is too long");
    char whole[NAME_LIMIT], *end = slice_put(whole, slice_of(scope));
    if (*scope)
        *end++ = separator;
    end = slice_put(end, name);
    *into = must(arena_string(reader->arena, (struct slice){whole, (size_t)(end - whole)}));
    return 0;
}

static int read_type_name(struct reader *reader, struct slice name, struct protobuf_field *field)
{
    return read_name(reader, "", '.', slice_after(name, slice_starts_with(name, SLICE("."))),
                     &field->type_name);
}

static size_t count_of(struct slice part, uint32_t number)
{
    size_t count = 0;
    for (struct slice item; wire_next_bytes(&part, number, &item);)
        count++;
    return count;
}

static void add_named(struct text *list, const char *name, const void *item)
{
    text_add(list, (struct slice){(const char *)&(struct named){name, item}, sizeof(struct named)});
}

static struct protobuf_type *new_type(struct reader *reader, const char *name, enum type_form form,
                                      size_t room)
{
    struct protobuf_type *type = must(arena_allocate(reader->arena, sizeof *type));
    *type = (struct protobuf_type){name, form,
                                   .fields.items =
                                       must(arena_array(reader->arena, MIN(room, MOST_DECLARATIONS),
                                                        sizeof *type->fields.items))};
    return type;
}

/* Aliases in an enum stay in their order, which their names' places in the arena do not tell. */
static int compare_fields(const void *left, const void *right)
{
    const struct protobuf_field *a = *(void *const *)left, *b = *(void *const *)right;
    return (a->number > b->number) - (a->number < b->number) ?: (a > b) - (a < b);
}

static void sort_fields(struct protobuf_type *type)
{
    size_t count = type->fields.count;
    AT_EXIT(arena_release) struct arena scratch = {0};
    struct protobuf_field *written = must(arena_array(&scratch, count, sizeof *written));
    void **order = must(arena_array(&scratch, count, sizeof *order));
    for (size_t i = 0; i < count; i++) {
        written[i] = type->fields.items[i];
        order[i] = &written[i];
    }
    qsort(order, count, sizeof *order, compare_fields);
    for (size_t i = 0; i < count; i++)
        type->fields.items[i] = *(struct protobuf_field *)order[i];
}

static void add_type(struct reader *reader, struct protobuf_type *type)
{
    sort_fields(type);
    struct name_index *names = &type->names;
    names->items = must(arena_array(reader->arena, 2 * type->fields.count, sizeof *names->items));
    for (size_t i = 0; i < type->fields.count; i++) {
        const struct protobuf_field *field = &type->fields.items[i];
        type->oneof_count = MAX(type->oneof_count, field->oneof);
        names->items[names->count++] = (struct named){field->name, field};
        if (strcmp(field->name, field->json_name) != 0)
            names->items[names->count++] = (struct named){field->json_name, field};
    }
    name_index_sort(names);
    add_named(&reader->types, type->name, type);
}

static void add_well_known_types(struct reader *reader)
{
    for (const struct well_known_type *known = well_known_types; known->name; known++) {
        struct protobuf_type *type =
            new_type(reader, known->name, known->form, COUNT_OF(known->fields));
        for (const struct protobuf_field *field = known->fields; field->name; field++)
            type->fields.items[type->fields.count++] = *field;
        add_type(reader, type);
    }
}

static bool is_well_known(const char *name)
{
    const struct well_known_type *known = well_known_types;
    while (known->name && strcmp(known->name, name) != 0)
        known++;
    return known->name;
}

static struct features features_under(struct features outer, struct slice own)
{
    return (struct features){wire_varint(own, FEATURE_PRESENCE, outer.presence),
                             wire_varint(own, FEATURE_LISTS, outer.lists),
                             wire_varint(own, FEATURE_MESSAGES, outer.messages)};
}

/* protoc writes it out, but other tools do only if it is not the usual one. */
static const char *json_name_of(struct reader *reader, struct slice part, const char *name)
{
    struct slice given = wire_bytes(part, MEMBER_JSON_NAME);
    if (given.size)
        return must(arena_string(reader->arena, given));
    char *camel = must(arena_string(reader->arena, slice_of(name))), *end = camel;
    for (const char *at = name; *at; at++)
        if (*at != '_')
            *end++ = (char)(at > name && at[-1] == '_' ? toupper(*at) : *at);
    *end = '\0';
    return camel;
}

static int read_field(struct reader *reader, struct slice part, size_t oneof_count,
                      struct protobuf_field *field)
{
    uint64_t number = wire_varint(part, MEMBER_NUMBER, 0), kind = wire_varint(part, MEMBER_KIND, 0);
    uint64_t label = wire_varint(part, MEMBER_LABEL, 0);
    uint64_t oneof = wire_varint(part, MEMBER_ONEOF, UINT64_MAX) + 1;
    if (number < 1 || number > PROTOBUF_HIGHEST_NUMBER || kind < FIELD_DOUBLE ||
        kind > FIELD_SINT64 || oneof > oneof_count)
        return refuse(reader, part.data, "a field has no valid number, type or oneof");

    struct slice options = wire_bytes(part, MEMBER_OPTIONS);
    struct features features =
        features_under(reader->features, wire_bytes(options, OPTION_FIELD_FEATURES));
    *field = (struct protobuf_field){
        .number = (int32_t)number,
        .kind =
            kind == FIELD_MESSAGE && features.messages == MESSAGES_DELIMITED ? FIELD_GROUP : kind,
        .oneof = (unsigned)oneof,
        .is_repeated = label == LABEL_REPEATED,
        .is_required = label == LABEL_REQUIRED || features.presence == PRESENCE_REQUIRED,
    };
    field->is_packed = field_can_be_packed(field) &&
                       wire_varint(options, OPTION_PACKED, features.lists == LISTS_PACKED);
    field->has_presence = !field->is_repeated && (oneof || field_is_message(field) ||
                                                  features.presence != PRESENCE_IMPLICIT);
    TRY(read_name(reader, "", '.', wire_bytes(part, NAME), &field->name));
    field->json_name = json_name_of(reader, part, field->name);
    return field_is_message(field) || kind == FIELD_ENUM
               ? read_type_name(reader, wire_bytes(part, MEMBER_TYPE), field)
               : 0;
}

static int read_enum(struct reader *reader, struct slice part, const char *scope)
{
    const char *name;
    TRY(enter(reader, part));
    TRY(read_name(reader, scope, '.', wire_bytes(part, NAME), &name));
    if (is_well_known(name))
        return 0;
    struct protobuf_type *type = new_type(reader, name, FORM_ENUM, count_of(part, ENUM_VALUE));
    for (struct slice item; wire_next_bytes(&part, ENUM_VALUE, &item);) {
        TRY(enter(reader, item));
        struct protobuf_field *value = &type->fields.items[type->fields.count++];
        TRY(read_name(reader, "", '.', wire_bytes(item, NAME), &value->name));
        value->json_name = value->name;
        value->number = (int32_t)wire_varint(item, ENUM_VALUE_NUMBER, 0);
    }
    add_type(reader, type);
    return 0;
}

static bool is_map_entry(const struct protobuf_type *type)
{
    const struct protobuf_field *key = type->fields.items, *value = key + 1;
    return type->fields.count == 2 && key->number == 1 && value->number == 2 && !key->type_name &&
           key->kind > FIELD_FLOAT && key->kind != FIELD_BYTES && !key->is_repeated &&
           !value->is_repeated;
}

static int check_fields(const struct reader *reader, struct slice part, struct protobuf_type *type)
{
    for (size_t i = 1; i < type->fields.count; i++)
        if (type->fields.items[i - 1].number == type->fields.items[i].number)
            return refuse(reader, part.data, "two fields of a message have one number");
    if (type->form != FORM_MAP_ENTRY)
        return 0;
    if (!is_map_entry(type))
        return refuse(reader, part.data, "a map has no valid key and value");
    if (type->fields.items[1].kind == FIELD_GROUP)
        type->fields.items[1].kind = FIELD_MESSAGE;
    return 0;
}

static int read_message(struct reader *reader, struct slice part, const char *scope, unsigned depth)
{
    const char *name;
    if (depth > PROTOBUF_DEPTH_LIMIT)
        return refuse(reader, part.data, "messages are nested too deeply");
    TRY(enter(reader, part));
    TRY(read_name(reader, scope, '.', wire_bytes(part, NAME), &name));
    if (is_well_known(name))
        return 0;
    bool is_entry = wire_varint(wire_bytes(part, MESSAGE_OPTIONS), OPTION_MAP_ENTRY, false);
    struct protobuf_type *type = new_type(reader, name, is_entry ? FORM_MAP_ENTRY : FORM_MESSAGE,
                                          count_of(part, MESSAGE_FIELD));
    size_t oneof_count = count_of(part, MESSAGE_ONEOF);
    struct slice rest, item;
    for (rest = part; wire_next_bytes(&rest, MESSAGE_FIELD, &item);) {
        TRY(enter(reader, item));
        TRY(read_field(reader, item, oneof_count, &type->fields.items[type->fields.count++]));
    }
    add_type(reader, type);
    TRY(check_fields(reader, part, type));
    for (rest = part; wire_next_bytes(&rest, MESSAGE_MESSAGE, &item);)
        TRY(read_message(reader, item, name, depth + 1));
    for (rest = part; wire_next_bytes(&rest, MESSAGE_ENUM, &item);)
        TRY(read_enum(reader, item, name));
    return 0;
}

static int read_service(struct reader *reader, struct slice part, const char *package)
{
    const char *service;
    TRY(enter(reader, part));
    TRY(read_name(reader, package, '.', wire_bytes(part, NAME), &service));
    for (struct slice item; wire_next_bytes(&part, SERVICE_METHOD, &item);) {
        TRY(enter(reader, item));
        struct protobuf_method *method = must(arena_allocate(reader->arena, sizeof *method));
        *method = (struct protobuf_method){
            .request.kind = FIELD_MESSAGE,
            .response.kind = FIELD_MESSAGE,
            .streams_requests = wire_varint(item, METHOD_CLIENT_STREAMS, false),
            .streams_responses = wire_varint(item, METHOD_SERVER_STREAMS, false),
        };
        TRY(read_name(reader, service, '/', wire_bytes(item, NAME), &method->name));
        TRY(read_type_name(reader, wire_bytes(item, METHOD_INPUT), &method->request));
        TRY(read_type_name(reader, wire_bytes(item, METHOD_OUTPUT), &method->response));
        add_named(&reader->methods, method->name, method);
    }
    return 0;
}

static int read_file(struct reader *reader, struct slice part)
{
    TRY(enter(reader, part));
    struct slice syntax = wire_bytes(part, FILE_SYNTAX), rest, item;
    struct features usual = {
        slice_equals(syntax, SLICE("proto3")) ? PRESENCE_IMPLICIT : PRESENCE_EXPLICIT,
        .lists =
            !syntax.size || slice_equals(syntax, SLICE("proto2")) ? LISTS_EXPANDED : LISTS_PACKED};
    reader->features =
        features_under(usual, wire_bytes(wire_bytes(part, FILE_OPTIONS), OPTION_FILE_FEATURES));

    const char *package = "";
    if (wire_bytes(part, FILE_PACKAGE).size)
        TRY(read_name(reader, "", '.', wire_bytes(part, FILE_PACKAGE), &package));
    for (rest = part; wire_next_bytes(&rest, FILE_MESSAGE, &item);)
        TRY(read_message(reader, item, package, 1));
    for (rest = part; wire_next_bytes(&rest, FILE_ENUM, &item);)
        TRY(read_enum(reader, item, package));
    for (rest = part; wire_next_bytes(&rest, FILE_SERVICE, &item);)
        TRY(read_service(reader, item, package));
    return 0;
}

static struct name_index index_of(const struct text *list, struct arena *arena)
{
    struct name_index index = {must(list->failed ? NULL : arena_array(arena, 1, list->size)),
                               list->size / sizeof(struct named)};
    slice_put((char *)index.items, text_slice(list));
    name_index_sort(&index);
    return index;
}

static int link_field(const struct descriptor_set *set, const char *user,
                      struct protobuf_field *field, struct problem *problem)
{
    if (!field->type_name)
        return 0;
    field->type = name_index_find(&set->types, slice_of(field->type_name));
    if (!field->type)
        return problem_set(
            problem, -EINVAL,
            "%.200s uses %.200s, which it does not hold; give protoc --include_imports", user,
            field->type_name);
    if (type_is_enum(field->type) != (field->kind == FIELD_ENUM))
        return problem_set(problem, -EINVAL, "%.200s takes %.200s for %s", user, field->type_name,
                           field->kind == FIELD_ENUM ? "an enum" : "a message");
    if (field_is_map(field))
        field->kind = FIELD_MESSAGE;
    return 0;
}

static int link_types(const struct descriptor_set *set, struct problem *problem)
{
    for (size_t i = 0; i < set->types.count; i++) {
        const struct protobuf_type *type = set->types.items[i].item;
        for (size_t k = 0; k < type->fields.count; k++)
            TRY(link_field(set, type->name, &type->fields.items[k], problem));
    }
    for (size_t i = 0; i < set->methods.count; i++) {
        struct protobuf_method *method = (struct protobuf_method *)set->methods.items[i].item;
        TRY(link_field(set, method->name, &method->request, problem));
        TRY(link_field(set, method->name, &method->response, problem));
    }
    return 0;
}

static int read_files(struct reader *reader, struct descriptor_set *set)
{
    struct slice rest = reader->whole;
    TRY(enter(reader, rest));
    if (!count_of(rest, SET_FILE))
        return problem_set(reader->problem, -EINVAL, "it describes no files");
    add_well_known_types(reader);
    for (struct slice file; wire_next_bytes(&rest, SET_FILE, &file);)
        TRY(read_file(reader, file));
    *set = (struct descriptor_set){index_of(&reader->types, reader->arena),
                                   index_of(&reader->methods, reader->arena)};
    return link_types(set, reader->problem);
}

int descriptor_set_read(struct descriptor_set *set, struct slice bytes, struct arena *arena,
                        struct problem *problem)
{
    struct reader reader = {bytes, arena, .problem = problem};
    int result = read_files(&reader, set);
    text_release(&reader.types);
    text_release(&reader.methods);
    return result;
}
