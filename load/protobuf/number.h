/* The fields that travel as numbers, between their text and their bits on the wire: integers,
 * floating-point numbers, bools and enums. */
#pragma once

#include "load/protobuf/types.h"

/* Also takes what YAML adds to JSON, such as 0x1f, True and .inf. */
MUST_CHECK bool protobuf_number_parse(const struct protobuf_field *field, struct slice text,
                                      uint64_t *bits);

/* What protobuf_number_parse takes for the field, such as "true or false". Not for an enum. */
const char *protobuf_number_expectation(const struct protobuf_field *field);

/* An integer of 64 bits is in quotes, and so is whatever is the key of a map. */
enum number_place { NUMBER_AS_VALUE, NUMBER_AS_KEY };
void protobuf_number_add_json(struct text *json, const struct protobuf_field *field, uint64_t bits,
                              enum number_place place);
