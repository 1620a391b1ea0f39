/* Finds the routes whose host, path and prefix fit a request, in a time that does not grow with the
 * number of routes. It is a tree of host labels, from the last, whose nodes hold trees of path
 * segments. It never changes once built. */
#pragma once

#include "config/server/server.h"

/* Routes by their index, in the file's order. */
struct candidate {
    size_t route;
    struct candidate *next;
};

struct route_index {
    struct index_node **buckets; /* every node but the roots, by its parent and its label */
    size_t bucket_mask;
    struct index_node *hosts, *any_host;
};

/* The index lives in `arena`. */
void route_index_init(struct route_index *index, const struct server_config *config,
                      struct arena *arena);

/* Calls `visit` with lists, in no order, that together hold all those routes and no other. `host`
 * has no port, brackets or trailing dot, and `path` is normal. */
void route_index_search(const struct route_index *index, struct slice host, struct slice path,
                        void (*visit)(const struct candidate *first, void *argument),
                        void *argument);
