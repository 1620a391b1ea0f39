/* A set of IP ranges in which a look-up is a binary search. Zeroes are an empty set. */
#pragma once

#include "base/arena.h"
#include "base/ip.h"

struct ip_set {
    struct ip_range *ranges; /* in order, and none within another */
    size_t count;
};

/* For set-up. */
void ip_set_init(struct ip_set *set, const struct ip_range *ranges, size_t count,
                 struct arena *arena);

/* By the rule of ip_ranges_have. */
bool ip_set_has(const struct ip_set *set, const struct ip *ip);
