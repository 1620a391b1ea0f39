/* Turns a message into JSON, by protobuf's mapping. A field that has no presence is written even
 * if it has its default, so that a check can ask for 0 or false. Nothing here parks. */
#pragma once

#include "load/protobuf/types.h"

enum { DECODED_LIMIT_MIB = 64 };

/* Adds to `json`. Unknown fields are left out. Returns 0, -ENOMEM, or with the cause in `problem`:
 * -EBADMSG, or -EFBIG past the limit. */
MUST_CHECK int protobuf_decode(const struct descriptor_set *set, const struct protobuf_type *type,
                               struct slice message, struct text *json, struct problem *problem);
