/* JSON Pointers into what protobuf_decode writes. For set-up only. */
#pragma once

#include "load/protobuf/types.h"

/* Adds the pointer to `into`, with its fields spelled as the decoder spells them. Returns false,
 * with the cause in `mistake`, if no message of that type can have such a value. */
MUST_CHECK bool protobuf_pointer_translate(const struct protobuf_type *type, struct slice pointer,
                                           struct text *into, struct text *mistake);
