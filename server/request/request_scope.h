/* The scope in which a request is handled or its tunnel is carried. Nothing lists these: a survey
 * finds them in the tree of scopes, so a request pays nothing for being visible. */
#pragma once

#include "sched/scope.h"

struct exchange;

struct flight {
    struct scope scope;
    const struct exchange *exchange;
    uint64_t id; /* 0 until a survey first sees it */
};

/* A scope is a flight's if its name is this very array. */
extern const char flight_name[];

/* Enters a flight's scope, and leaves it at the end of the block. */
#define FLIGHT(variable, of_exchange, deadline_ns) \
    AT_EXIT(flight_leave) struct flight variable;  \
    flight_enter(&(variable), of_exchange, deadline_ns)

static inline void flight_enter(struct flight *flight, const struct exchange *exchange,
                                uint64_t deadline_ns)
{
    flight->exchange = exchange;
    flight->id = 0;
    scope_enter(&flight->scope, flight_name, SCOPE_SUPERVISE, deadline_ns);
}

static inline void flight_leave(struct flight *flight)
{
    scope_leave(&flight->scope);
}

/* For a survey's visit: calls `see` for each flight at or below `scope`, which may be NULL. It
 * leaves out the requests to weft's own routes. */
void flight_find_all(struct scope *scope, void (*see)(struct flight *flight, void *context),
                     void *context);
