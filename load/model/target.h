/* The servers that a workload sends to, and a client's connections to them. How a target is reached
 * is its transport's business: the engine only opens and closes. Nothing here parks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct supervisor;

/* The first member of a transport's own struct. All workers share it. */
struct target {
    const struct transport *transport;
    bool is_multiplexed; /* its connections carry streams, and run in strands of their own */
};

/* One client's way to one target. It connects at first use, and again when the server has closed.
 * The first member of a transport's own struct; only one worker touches it. */
struct load_connection {
    const struct target *target;
    const struct connection_set *set; /* that it is in */
};

struct connection_options {
    unsigned depth; /* the most attempts at a time */
    bool is_shared; /* they all use one socket, and wait if the server allows fewer */
    bool keeps_alive;
};

struct transport {
    /* NULL when memory is out. */
    struct load_connection *(*open)(const struct target *target,
                                    const struct connection_options *options);
    /* Only for a multiplexed target. See connection_set_supervise. */
    void (*supervise)(struct load_connection *connection, struct supervisor *supervisor);
    void (*close)(struct load_connection *connection);
};

/* A connection for each target, in the workload's order. */
struct connection_set {
    size_t count;
    struct load_connection *items[];
};

/* NULL when memory is out. */
struct connection_set *connection_set_open(const struct target *const *targets, size_t count,
                                           const struct connection_options *options);

/* Gives multiplexed connections the supervisor for their strands. Call it before their first use,
 * and end the supervisor before the set is closed. */
void connection_set_supervise(struct connection_set *set, struct supervisor *supervisor);

/* NULL is allowed. */
void connection_set_close(struct connection_set *set);
