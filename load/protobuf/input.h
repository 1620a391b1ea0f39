/* A message as it is written, before its type gives the scalars their meaning. So 007 stays 007 in
 * a string, and is 7 in an integer. */
#pragma once

#include "base/arena.h"

struct protobuf_input {
    enum input_kind {
        INPUT_NULL,
        INPUT_STRING,
        INPUT_PLAIN, /* a scalar with no quotes: where any type will do, it may be a number or a
                        bool */
        INPUT_LIST,
        INPUT_MAP,
        INPUT_JSON, /* its text is a JSON value other than a string */
        INPUT_LATE, /* it is known only when the message is encoded */
    } kind;
    struct slice key; /* in a map */
    struct slice text;
    ARRAY_OF(struct protobuf_input) members;
    const void *origin; /* for whoever wrote it */
};

/* Replaces an INPUT_JSON by a tree in `arena`, all with its origin. Returns 0, -ENOMEM, or -EINVAL
 * if it is not JSON or is nested too deeply. Does not park. */
MUST_CHECK int input_parse_json(struct protobuf_input *input, struct arena *arena);
