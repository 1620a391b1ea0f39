/* What a name or a placeholder stands for. */
#pragma once

#include "base/slice.h"

struct value {
    struct slice text; /* its data is NULL if it is missing */
    bool is_json;      /* the text is a JSON value other than a string, such as 7, true or [1] */
};

/* Whether JSON would take it for a number. */
bool is_json_number(struct slice text);

/* For text that was written with no type, as a param is: a number, true or false is taken for
 * one. */
struct value value_of_plain(struct slice text);
