/* The load-balancing policies. They read no clock, take no lock and write nothing shared.
 *
 * Each policy chooses within the best class of servers that is not empty. Servers that the request
 * has not tried come first, then servers that are not ejected, then primaries before backups. An
 * unhealthy or draining server is never chosen. A policy returns an index, or `count` if all
 * servers are so, or another worker has just emptied the class. */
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

/* Whether any server can be chosen. */
bool balance_is_possible(const struct balance_input *input);

/* Rendezvous hashing. With a random digest, it is a random choice by weight. */
size_t balance_hash(const struct balance_input *input, uint64_t digest);

size_t balance_least_requests(const struct balance_input *input, struct random *random);

/* `credits` has a number for each candidate, starts as zeroes, and is kept between calls. */
size_t balance_round_robin(const struct balance_input *input, int64_t *credits);
