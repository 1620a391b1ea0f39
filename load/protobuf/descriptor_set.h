/* Reads a FileDescriptorSet, as `protoc --descriptor_set_out` writes it. For set-up only. */
#pragma once

#include "load/protobuf/types.h"

enum { DESCRIPTOR_SET_LIMIT_MIB = 32 };

/* The set is in `arena`, and points to nothing in `bytes`. Returns 0, or -EINVAL with the cause
 * and, where it has one, its offset. Extensions are left out. */
MUST_CHECK int descriptor_set_read(struct descriptor_set *set, struct slice bytes,
                                   struct arena *arena, struct problem *problem);
