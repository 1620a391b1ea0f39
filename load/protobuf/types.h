/* Messages, enums and methods, as a descriptor set declares them. Nothing changes them once they
 * are read, so all workers share them. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "load/protobuf/wire.h"

/* Numbered as in descriptor.proto. */
enum field_kind {
    FIELD_DOUBLE = 1,
    FIELD_FLOAT,
    FIELD_INT64,
    FIELD_UINT64,
    FIELD_INT32,
    FIELD_FIXED64,
    FIELD_FIXED32,
    FIELD_BOOL,
    FIELD_STRING,
    FIELD_GROUP,
    FIELD_MESSAGE,
    FIELD_BYTES,
    FIELD_UINT32,
    FIELD_ENUM,
    FIELD_SFIXED32,
    FIELD_SFIXED64,
    FIELD_SINT32,
    FIELD_SINT64,
};

/* How a type is written in JSON. All but the first three are the well-known types. */
enum type_form {
    FORM_MESSAGE,
    FORM_ENUM,
    FORM_MAP_ENTRY, /* its two fields are the key and the value */
    FORM_NULL,
    FORM_ANY,
    FORM_TIMESTAMP,
    FORM_DURATION,
    FORM_FIELD_MASK,
    FORM_WRAPPER, /* written as its only field is; so are Struct and ListValue */
    FORM_VALUE,
};

/* The numbers of the fields of the well-known types. */
enum { ANY_TYPE_URL = 1, ANY_VALUE };
enum { TIME_SECONDS = 1, TIME_NANOS };
enum { MASK_PATHS = 1 };
enum { VALUE_NULL = 1, VALUE_NUMBER, VALUE_STRING, VALUE_BOOL, VALUE_STRUCT, VALUE_LIST };

struct named {
    const char *name;
    const void *item;
};

/* Sorted by name. */
struct name_index {
    struct named *items;
    size_t count;
};

/* A field of a message, or a value of an enum, which has only a name and a number. */
struct protobuf_field {
    const char *name, *json_name;
    int32_t number;
    enum field_kind kind;
    const char *type_name; /* these two are for a message, a group or an enum */
    const struct protobuf_type *type;
    unsigned oneof; /* from 1; 0 if it is in none */
    bool is_repeated, is_packed, is_required;
    bool has_presence; /* its default differs from its absence */
};

struct protobuf_type {
    const char *name; /* with its package */
    enum type_form form;
    ARRAY_OF(struct protobuf_field) fields; /* by number */
    struct name_index names;                /* the same, by both spellings */
    unsigned oneof_count;
};

struct protobuf_method {
    const char *name; /* such as shop.Items/Get */
    struct protobuf_field request, response;
    bool streams_requests, streams_responses;
};

struct descriptor_set {
    struct name_index types, methods;
};

/* NULL if it is not there. */
const void *name_index_find(const struct name_index *index, struct slice name);
void name_index_sort(struct name_index *index);

/* Adds `; did you mean "x"?`, or else the first few names. */
void name_index_add_hint(const struct name_index *index, struct slice mistyped, struct text *into);

/* NULL if there is none. */
const struct protobuf_field *type_field_numbered(const struct protobuf_type *type, int64_t number);

/* The message that the URL in an Any names, or NULL. */
const struct protobuf_type *descriptor_set_find_url(const struct descriptor_set *set,
                                                    struct slice url);

enum wire_type field_wire_type(const struct protobuf_field *field);

static inline bool field_is_message(const struct protobuf_field *field)
{
    return field->kind == FIELD_MESSAGE || field->kind == FIELD_GROUP;
}

static inline bool field_is_map(const struct protobuf_field *field)
{
    return field->is_repeated && field->type && field->type->form == FORM_MAP_ENTRY;
}

static inline bool field_can_be_packed(const struct protobuf_field *field)
{
    return field->is_repeated && !field_is_message(field) && field_wire_type(field) != WIRE_SIZED;
}

static inline bool type_is_enum(const struct protobuf_type *type)
{
    return type->form == FORM_ENUM || type->form == FORM_NULL;
}

/* Whether JSON writes it as an object of its fields. */
static inline bool type_is_ordinary(const struct protobuf_type *type)
{
    return type->form == FORM_MESSAGE || type->form == FORM_MAP_ENTRY;
}
