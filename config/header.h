/* Header fields that a user writes. Whatever these types accept can go into a head as it is. */
#pragma once

#include "config/value.h"

/* const char *: a token, and none of those that frame a message or steer its connection. */
extern const struct value_type value_header_name;

/* const char *: with no control character but tab. */
extern const struct value_type value_header_value;
