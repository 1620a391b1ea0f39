/* Header fields that a user writes. Whatever these types accept can go into a head as it is. */
#pragma once

#include "config/value/value.h"
#include "config/yaml/section.h"

/* const char *: a token, and none of those that frame a message or steer its connection. */
extern const struct value_type value_header_name;

/* const char *: with no control character but tab. */
extern const struct value_type value_header_value;

/* Safe to write into a head as it is, and never one that frames the message. */
struct header_config {
    struct section section;
    const char *name, *value;
};

extern const struct schema header_schema;
