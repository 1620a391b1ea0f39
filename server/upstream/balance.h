/* The policies that choose a server. They read no clock, take no lock and write nothing shared.
 *
 * Each chooses among the best class that has a member: servers that the request has not tried come
 * first, then those not ejected, then primaries. An unhealthy one is never chosen. They return an
 * index, or the count if all are unhealthy or another worker has just emptied that class. */
#pragma once

#include "base/random.h"
#include "base/slice.h"
#include "server/upstream/server_health.h"

struct balance_input {
    const struct balance_candidate *candidates;
    size_t count;
    uint64_t now_ns, slow_start_ns;
    bool (*was_tried)(const struct balance_input *input, size_t index);
    long (*count_requests)(const struct balance_input *input, size_t index); /* in flight */
};

/* The same in every process and on every machine. Changing it would move every user's keys. */
uint64_t balance_digest(struct slice text);

/* Whether any is healthy. */
bool balance_is_possible(const struct balance_input *input);

/* Rendezvous hashing. With a random digest, it is a random choice by weight. */
size_t balance_hash(const struct balance_input *input, uint64_t digest);

size_t balance_least_requests(const struct balance_input *input, struct random *random);

/* `credits` has a number for each nominee, starts as zeroes, and is kept between calls. */
size_t balance_round_robin(const struct balance_input *input, int64_t *credits);
