/* Turns a recording's requests into a journey: which to keep, their targets, names and pauses. */
#pragma once

#include "load/import/recording.h"

struct host_list {
    const char *const *items;
    size_t count;
};

/* Puts the requests in the order of their starts, leaves out those that failed or went to third
 * parties, and gives the others their targets. The `included` hosts and their subdomains are no
 * third parties. */
void steps_select(struct recording *recording, struct host_list included);

/* Names the requests, and groups them into steps. The names leave out what has been substituted. */
void steps_arrange(struct recording *recording);
