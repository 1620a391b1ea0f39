#include "server/request/request_scope.h"

#include "base/clock.h"
#include "sched/inspect/inspect.h"
#include "server/request/exchange.h"
#include "server/request/route.h"

const char flight_name[] = "request";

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

void flight_find_all(struct scope *scope, void (*see)(struct flight *flight, void *context),
                     void *context)
{
    if (!scope)
        return;
    if (scope->name != flight_name) {
        for (struct scope *child = NULL; (child = inspect_next_child(scope, child));)
            flight_find_all(child, see, context);
        return;
    }
    struct flight *flight = CONTAINER_OF(scope, struct flight, scope);
    const struct route *route = flight->exchange->route; /* a tunnel has none */
    if (route && !route->in_flight)
        return;
    if (!flight->id)
        flight->id = next_id();
    see(flight, context);
}
