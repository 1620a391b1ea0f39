/* What a YAML scalar without quotes is in JSON, by the core schema of YAML 1.2. */
#pragma once

#include "base/text.h"

enum json_scalar {
    JSON_SCALAR_STRING,     /* nothing was added */
    JSON_SCALAR_ADDED,      /* a number, with all its digits, or true or false */
    JSON_SCALAR_LOST_ZEROS, /* the same, but it had zeros in front, as a postal code may */
    JSON_SCALAR_IMPOSSIBLE, /* a number that JSON does not have, such as .inf; nothing was added */
};

enum json_scalar json_scalar_add(struct text *json, const char *plain);
