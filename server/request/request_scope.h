/* The scope in which a request is handled or its tunnel is carried. Nothing lists these: an
 * inspection finds them in the tree of scopes, so a request pays nothing for being visible. */
#pragma once

#include "sched/scope.h"

struct exchange;

struct request_scope {
    struct scope scope;
    const struct exchange *exchange;
    uint64_t id; /* 0 until an inspection first sees it */
};

/* A scope is a request's if its name is this very array. */
extern const char request_scope_name[];

/* Enters a request's scope, and leaves it at the end of the block. */
#define REQUEST_SCOPE(variable, of_exchange, deadline_ns)       \
    AT_EXIT(request_scope_leave) struct request_scope variable; \
    request_scope_enter(&(variable), of_exchange, deadline_ns)

static inline void request_scope_enter(struct request_scope *request_scope,
                                       const struct exchange *exchange, uint64_t deadline_ns)
{
    request_scope->exchange = exchange;
    request_scope->id = 0;
    scope_enter(&request_scope->scope, request_scope_name, SCOPE_SUPERVISE, deadline_ns);
}

static inline void request_scope_leave(struct request_scope *request_scope)
{
    scope_leave(&request_scope->scope);
}

/* For an inspection's visit: calls `see` for each request at or below `scope`, which may be NULL.
 * It leaves out the requests to weft's own routes. */
void request_scope_find_all(struct scope *scope,
                            void (*see)(struct request_scope *request_scope, void *context),
                            void *context);
