#include "load/protobuf/well_known.h"

#define NAMED(name) "google.protobuf." name
#define FIELD(its_name, its_number, ...)                                                         \
    {                                                                                            \
        .name = (its_name), .json_name = (its_name), .number = (its_number), .kind = __VA_ARGS__ \
    }
#define WRAPPER(name, ...)                 \
    {                                      \
        NAMED(name), FORM_WRAPPER,         \
        {                                  \
            FIELD("value", 1, __VA_ARGS__) \
        }                                  \
    }
#define TIME(name, form)                                                                         \
    {                                                                                            \
        NAMED(name), form,                                                                       \
        {                                                                                        \
            FIELD("seconds", TIME_SECONDS, FIELD_INT64), FIELD("nanos", TIME_NANOS, FIELD_INT32) \
        }                                                                                        \
    }
#define CHOICE(...) FIELD(__VA_ARGS__, .oneof = 1, .has_presence = true)

const struct well_known_type well_known_types[] = {
    {NAMED("Empty"), .form = FORM_MESSAGE},
    {NAMED("Any"),
     FORM_ANY,
     {FIELD("type_url", ANY_TYPE_URL, FIELD_STRING), FIELD("value", ANY_VALUE, FIELD_BYTES)}},
    TIME("Timestamp", FORM_TIMESTAMP),
    TIME("Duration", FORM_DURATION),
    {NAMED("FieldMask"),
     FORM_FIELD_MASK,
     {FIELD("paths", MASK_PATHS, FIELD_STRING, .is_repeated = true)}},
    WRAPPER("DoubleValue", FIELD_DOUBLE),
    WRAPPER("FloatValue", FIELD_FLOAT),
    WRAPPER("Int64Value", FIELD_INT64),
    WRAPPER("UInt64Value", FIELD_UINT64),
    WRAPPER("Int32Value", FIELD_INT32),
    WRAPPER("UInt32Value", FIELD_UINT32),
    WRAPPER("BoolValue", FIELD_BOOL),
    WRAPPER("StringValue", FIELD_STRING),
    WRAPPER("BytesValue", FIELD_BYTES),
    WRAPPER("ListValue", FIELD_MESSAGE, .type_name = NAMED("Value"), .is_repeated = true),
    WRAPPER("Struct", FIELD_MESSAGE, .type_name = NAMED("Struct.FieldsEntry"), .is_repeated = true),
    {NAMED("Struct.FieldsEntry"),
     FORM_MAP_ENTRY,
     {FIELD("key", 1, FIELD_STRING),
      FIELD("value", 2, FIELD_MESSAGE, .type_name = NAMED("Value"))}},
    {NAMED("NullValue"), FORM_NULL, {FIELD("NULL_VALUE", 0, FIELD_ENUM)}},
    {NAMED("Value"),
     FORM_VALUE,
     {
         CHOICE("null_value", VALUE_NULL, FIELD_ENUM, .type_name = NAMED("NullValue")),
         CHOICE("number_value", VALUE_NUMBER, FIELD_DOUBLE),
         CHOICE("string_value", VALUE_STRING, FIELD_STRING),
         CHOICE("bool_value", VALUE_BOOL, FIELD_BOOL),
         CHOICE("struct_value", VALUE_STRUCT, FIELD_MESSAGE, .type_name = NAMED("Struct")),
         CHOICE("list_value", VALUE_LIST, FIELD_MESSAGE, .type_name = NAMED("ListValue")),
     }},
    {0},
};
