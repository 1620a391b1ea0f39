#include "load/engine/worker.h"

#include "base/memory.h"

/* A worker that is behind has answers that it has not read yet. If it opened a connection for each
 * op that is overdue, it would fall further behind, and so open more. */
#define HIRING_GAP_NS (20 * MICROSECOND)

/* How often a leader with no share of the callers looks whether the others have finished. */
#define ONLOOKER_PERIOD_NS (5 * MILLISECOND)

struct crew *crew_create(const struct workload *workload, const struct http_endpoint *endpoint,
                         struct supervisor *teams)
{
    struct crew *crew = must(memory_exclusive(sizeof *crew));
    crew->workload = workload;
    crew->endpoint = endpoint;
    crew->teams = teams;
    queue_init(&crew->idle);
    queue_init(&crew->short_handed);
    return crew;
}

int crew_refresh(void *argument)
{
    struct crew *crew = argument;
    bookmark_refresh(&crew->bookmark);
    condition_broadcast(&crew->waking);
    return 0;
}

void crew_relieve(struct caller *caller)
{
    struct crew *crew = caller->crew;
    link_remove(&caller->at_work);
    /* The leader cares only if it was out of callers, or is waiting for the last. */
    if (crew->busy-- >= MIN(crew->hired, crew->bookmark.share) || crew->busy == 0 ||
        crew->exhausted)
        condition_broadcast(&crew->waking);
}

static int await_change(struct crew *crew, const char *what, uint64_t until_ns)
{
    int result = condition_wait(&crew->waking, what, until_ns);
    return result == -ETIME ? 0 : result;
}

/* A set number of connections take turns, so that all are used. Otherwise the one that was used
 * last goes again, so that as few are open as can be. */
static int engage(struct crew *crew, struct ticket ticket)
{
    bool elastic = crew->bookmark.stage->phase.elastic;
    struct caller *caller;
    if (queue_is_empty(&crew->idle) || (!elastic && crew->hired < crew->bookmark.share)) {
        TRY(crew_hire(crew, &caller));
    } else {
        caller =
            CONTAINER_OF(elastic ? queue_take_last(&crew->idle) : queue_take_first(&crew->idle),
                         struct caller, link);
        condition_broadcast(&caller->waking);
    }
    caller->ticket = ticket;
    list_push(&crew->at_work, &caller->at_work);
    crew->busy++;
    return 0;
}

static int lead_closed_loop(struct crew *crew)
{
    const struct bookmark *bookmark = &crew->bookmark;
    while (!crew->exhausted) {
        while (crew->busy < MAX(bookmark->share, bookmark_has_reserve(bookmark)))
            TRY(engage(crew, (struct ticket){0}));
        if (crew->busy == 0 && stage_is_exhausted(bookmark->stage, fiber_now()))
            break;
        TRY(await_change(crew, "the end", crew->busy ? NEVER : fiber_after(ONLOOKER_PERIOD_NS)));
    }
    return 0;
}

/* Returns 1 if it had to wait, and -ENODATA if the others have done the rest meanwhile. */
static int await_room(struct crew *crew)
{
    const struct stage *stage = crew->bookmark.stage;
    int waited = 0;
    while (crew->busy >= crew->bookmark.share) {
        bool looks_on = crew->bookmark.share == 0;
        if (looks_on ? stage_is_exhausted(stage, fiber_now()) : stage_is_stopped(stage))
            return -ENODATA;
        waited |= !looks_on;
        TRY(await_change(crew, "a free connection",
                         looks_on ? fiber_after(ONLOOKER_PERIOD_NS) : NEVER));
    }
    return waited;
}

/* The rate may change while it waits. Returns -ENODATA if the stage ends first. */
static int await_due(struct crew *crew, struct ticket *ticket)
{
    const struct stage *stage = crew->bookmark.stage;
    while (!stage_is_stopped(stage) && fiber_now() < MIN(ticket->due_ns, stage->end_ns)) {
        if (ticket->due_ns == NEVER && stage->end_ns == NEVER)
            return -ENODATA;
        TRY(await_change(crew, "the next op", MIN(ticket->due_ns, stage->end_ns)));
        ticket->due_ns = schedule_due(&crew->bookmark.schedule, ticket->unit);
    }
    return stage_is_stopped(stage) || ticket->due_ns >= stage->end_ns ? -ENODATA : 0;
}

/* Between two new connections, the worker looks for answers that would free an old one. */
static int hold_back_hiring(struct crew *crew)
{
    if (!crew->bookmark.stage->phase.elastic || !queue_is_empty(&crew->idle))
        return 0;
    int result = await_change(crew, "a free connection", crew->next_hire_ns);
    crew->next_hire_ns = fiber_after(HIRING_GAP_NS);
    return result;
}

static int dispatch(struct crew *crew, struct ticket *ticket)
{
    TRY(await_due(crew, ticket));
    TRY(hold_back_hiring(crew));
    return engage(crew, *ticket);
}

static int lead_at_rate(struct crew *crew)
{
    for (struct ticket ticket;;) {
        int waited = await_room(crew);
        crew->ran_short |= waited == -ECANCELED && crew->bookmark.share > 0;
        TRY(waited);
        if (!bookmark_claim(&crew->bookmark, fiber_now(), &ticket))
            return 0;
        crew->ran_short |= waited && ticket.due_ns < MIN(fiber_now(), crew->bookmark.stage->end_ns);

        int result = dispatch(crew, &ticket);
        if (result < 0) {
            ledger_add_unsent(&crew->ledger, &ticket, fiber_now());
            return result;
        }
    }
}

static int await_callers(struct crew *crew)
{
    while (crew->busy > 0)
        TRY(await_change(crew, "the last ops", NEVER));
    return 0;
}

static void cut_off(struct crew *crew)
{
    crew->cut_off = true;
    LIST_FOR_EACH(link, &crew->at_work) {
        struct caller *caller = CONTAINER_OF(link, struct caller, at_work);
        if (caller->scope)
            scope_cancel(caller->scope, CANCEL_SHUTDOWN);
    }
    SHIELD(cutting_off);
    IGNORE(await_callers(crew));
}

int crew_lead(void *argument)
{
    struct crew *crew = argument;
    crew->exhausted = crew->cut_off = crew->ran_short = false;
    int result =
        phase_is_paced(&crew->bookmark.stage->phase) ? lead_at_rate(crew) : lead_closed_loop(crew);
    if (result == -ENOMEM || await_callers(crew) < 0)
        cut_off(crew);
    return result == -ENOMEM ? result : 0;
}
