#include "server/request/request_scope.h"

#include "base/clock.h"
#include "sched/inspect/inspect.h"
#include "server/request/exchange.h"
#include "server/request/route.h"

const char request_scope_name[] = "request";

/* Visits come one at a time. */
static uint64_t last_id;

/* Ids count up from the time of day, so that one which was seen before a restart names no request
 * after it. In microseconds they stay exact as JSON's numbers. */
static uint64_t next_id(void)
{
    if (last_id == 0)
        last_id = clock_read(CLOCK_REALTIME) / MICROSECOND;
    return ++last_id;
}

void request_scope_find_all(struct scope *scope,
                            void (*see)(struct request_scope *request_scope, void *context),
                            void *context)
{
    if (!scope)
        return;
    if (scope->name != request_scope_name) {
        for (struct scope *child = NULL; (child = inspect_next_child(scope, child));)
            request_scope_find_all(child, see, context);
        return;
    }
    struct request_scope *request_scope = CONTAINER_OF(scope, struct request_scope, scope);
    const struct route *route = request_scope->exchange->route; /* a tunnel has none */
    if (route && !route->in_flight)
        return;
    if (!request_scope->id)
        request_scope->id = next_id();
    see(request_scope, context);
}
