/* SipHash-2-4: a keyed hash for tables whose keys come from clients, who must not be able to choose
 * collisions. */
#pragma once

#include "base/slice.h"

struct siphash_key {
    uint64_t low, high;
};

uint64_t siphash(struct siphash_key key, struct slice bytes);
