/* Encodes a message that is written by protobuf's JSON mapping. Nothing here parks. */
#pragma once

#include "load/protobuf/input.h"
#include "load/protobuf/types.h"

struct encoding_mistake {
    const struct protobuf_input *input;
    enum { MISTAKE_IN_VALUE, MISTAKE_IN_KEY } part;
    const char *text;  /* such as "count: expected a number" */
    bool quotes_value; /* the text reads best with the input's own after it */
    const char *hint;  /* to go last; may be empty */
};

/* Start with the first four members, and zeroes. */
struct protobuf_encoder {
    const struct descriptor_set *set;
    struct arena *arena; /* for scratch */
    /* Gives an INPUT_LATE its kind and text. If it stays late, it is left out. Returns 0, or an
     * error that ends the encoding. */
    int (*evaluate)(struct protobuf_encoder *encoder, struct protobuf_input *input);
    void (*refuse)(struct protobuf_encoder *encoder, const struct encoding_mistake *mistake);

    struct text *into;
    unsigned depth, mistakes;
    int error;
};

/* Adds the message to `into`. It goes on after a mistake, to find the next few. Returns 0, -EINVAL
 * if it has called `refuse`, -ENOMEM, or the error of `evaluate`. */
MUST_CHECK int protobuf_encode(struct protobuf_encoder *encoder, const struct protobuf_type *type,
                               const struct protobuf_input *message, struct text *into);
