/* Finds the values in a response, and works out how a capture would take one. */
#pragma once

#include "load/import/recording.h"

struct given_value {
    struct slice text;
    struct slice name;    /* what the response calls it */
    const char *header;   /* that holds it; NULL for the body */
    struct slice pointer; /* in a JSON body; else its data is NULL */
    struct slice
        around; /* the body or header value of which `text` is a part, if it needs a regex */
};

/* A value lasts only for its visit, except for `header` and `around`, and what lies in `around`. */
typedef void given_value_visitor(void *context, const struct given_value *value);
void given_values_each(const struct recorded_response *response, given_value_visitor *visit,
                       void *context);

/* A regex that finds the value in `around` by the text beside it, or NULL. The regex is tried on
 * that text, so each call takes time in proportion to it. */
const char *given_value_regex(struct recording *recording, const struct given_value *value);
