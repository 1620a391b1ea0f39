/* FNV-1a: a quick hash. Use it only where a peer cannot choose keys that collide. */
#pragma once

#include "base/slice.h"

#define FNV_START UINT64_C(0xcbf29ce484222325)

static inline uint64_t fnv_add_byte(uint64_t hash, char byte)
{
    return (hash ^ (unsigned char)byte) * UINT64_C(0x100000001b3);
}

static inline uint64_t fnv_add(uint64_t hash, struct slice bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        hash = fnv_add_byte(hash, bytes.data[i]);
    return hash;
}
