/* Makes a value stay text in the place where it goes. */
#pragma once

#include "base/arena.h"

enum escaping {
    ESCAPE_NOTHING,
    ESCAPE_URL,        /* percent-encodes all but letters, digits and -._~ */
    ESCAPE_FORM,       /* the same, in a body */
    ESCAPE_FORM_FIELD, /* the same, and for the text round the placeholders too */
    ESCAPE_PART_NAME, /* for a quoted name in a multipart body, as browsers do; also for all text */
    ESCAPE_TARGET,    /* only what cannot stand in a request line */
    ESCAPE_JSON,
    /* The template is one whole JSON value: what a lone placeholder stands for, or else a string.
     */
    ESCAPE_JSON_VALUE,
    ESCAPE_XML,
    ESCAPE_HEADER, /* which has no escapes, and refuses instead */
};

/* Whether it starts with http:// or https://, in any case. */
bool is_absolute_url(struct slice text);

/* Replaces `*value`, if need be, by a copy in `arena`. Returns 0, -ENOMEM, or -EINVAL for a control
 * character in a header. */
MUST_CHECK int escape(enum escaping escaping, struct arena *arena, struct slice *value);
