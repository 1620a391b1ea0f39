#include "server/flight.h"

#include "sched/survey.h"
#include "server/exchange.h"
#include "server/route.h"

const char flight_name[] = "request";

/* Visits come one at a time. */
static uint64_t last_id;

void flight_find_all(struct scope *scope, void (*see)(struct flight *flight, void *context),
                     void *context)
{
    if (!scope)
        return;
    if (scope->name != flight_name) {
        for (struct scope *child = NULL; (child = survey_next_child(scope, child));)
            flight_find_all(child, see, context);
        return;
    }
    struct flight *flight = CONTAINER_OF(scope, struct flight, scope);
    if (!flight->exchange->route->in_flight)
        return;
    if (!flight->id)
        flight->id = ++last_id;
    see(flight, context);
}
