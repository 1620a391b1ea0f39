#include "load/crew.h"

#include "base/memory.h"
#include "base/thread.h"

/* The pause of a closed loop whose attempts keep failing at once. It doubles with each. */
#define FIRST_PAUSE_NS MILLISECOND
#define LONGEST_PAUSE_NS (100 * MILLISECOND)

/* A worker that is behind has answers that it has not read yet. If it opened a connection for each
 * op that is overdue, it would fall further behind, and so open more. */
#define HIRING_GAP_NS (20 * MICROSECOND)

struct team {
    struct strand strand;
    struct crew *crew;
    struct line line;
    unsigned hired;
    struct queue_link link; /* among the short-handed */
    struct queue recruits;  /* callers that have no fiber yet */
    struct condition growing;
    struct http_endpoint own_endpoint[]; /* one for HTTP/2, which names the team's supervisor */
};

struct caller {
    struct crew *crew;
    struct team *team;
    struct queue_link link; /* among the recruits, or the idle */
    struct condition waking;
    struct ticket ticket;
    bool has_ticket, is_first;
    uint64_t pause_ns;
};

struct crew *crew_create(struct agenda *agenda, struct supervisor *callers, unsigned worker_index)
{
    struct crew *crew = must(memory_exclusive(sizeof *crew));
    crew->workload = agenda->workload;
    crew->callers = callers;
    queue_init(&crew->idle);
    queue_init(&crew->short_handed);
    bookmark_init(&crew->bookmark, agenda, worker_index);
    ledger_init(&crew->ledger, agenda);
    return crew;
}

void crew_destroy(struct crew *crew)
{
    ledger_release(&crew->ledger);
    free(crew);
}

/* Performs the op of the caller's ticket, and accounts for it. */
static enum cause perform(struct caller *caller)
{
    const struct workload *workload = caller->crew->workload;
    const struct ticket *ticket = &caller->ticket;
    struct ledger *ledger = &caller->crew->ledger;
    struct op_times times = {.due_ns = ticket->due_ns, .sent_ns = fiber_now()};
    struct attempt attempt = {
        .op = &workload->ops.items[workload_op_of(workload, ticket->cycle)],
        .line = &caller->team->line,
        .timeout_at_ns = clock_after(times.sent_ns, workload->timeout_ns),
        .deadline_at_ns = clock_after(times.due_ns, workload->deadline_ns),
    };
    if (scope_check() < 0 || clock_between(times.sent_ns, attempt.deadline_at_ns) < MILLISECOND) {
        ledger_add_unsent(ledger, ticket, times.sent_ns);
        return CAUSE_NONE;
    }

    int result = attempt_run(&attempt);
    times.ended_ns = fiber_now();
    if (result < 0)
        ledger_add_cut_off(ledger, ticket, &attempt, times);
    else
        ledger_add_ended(ledger, ticket, &attempt, times);
    return attempt.cause;
}

/* Attempts that fail at once would flood the target for as long as a timed run lasts. A counted
 * run is bounded anyway, but a caller that has no descriptor must not use up the others' ops. */
static int rest_after(struct caller *caller, enum cause cause)
{
    if (LIKELY(cause == CAUSE_NONE) || cause == CAUSE_TIMEOUT || cause == CAUSE_DEADLINE) {
        caller->pause_ns = 0;
        return scope_check();
    }
    uint64_t end_ns = agenda_end(caller->crew->bookmark.agenda);
    if (end_ns != NEVER || cause == CAUSE_DESCRIPTORS) {
        uint64_t until_ns = fiber_after(caller->pause_ns);
        caller->pause_ns = MIN(2 * caller->pause_ns + FIRST_PAUSE_NS, LONGEST_PAUSE_NS);
        TRY(fiber_sleep_until(MIN(until_ns, end_ns)));
    }
    return fiber_yield();
}

static void loop_closed(struct caller *caller)
{
    /* Every team gets an op before any gets two, so that a short run uses all its connections. */
    if (!caller->is_first && fiber_yield() < 0)
        return;
    while (bookmark_claim(&caller->crew->bookmark, fiber_now(), &caller->ticket))
        if (rest_after(caller, perform(caller)) < 0)
            return;
}

static bool await_ticket(struct caller *caller)
{
    struct crew *crew = caller->crew;
    if (caller->has_ticket || crew->dismissed)
        return caller->has_ticket;
    queue_append(&crew->idle, &caller->link);
    condition_broadcast(&crew->waking);
    if (condition_wait(&caller->waking, "an op", NEVER) < 0 && caller->link.next)
        queue_remove(&caller->link);
    return caller->has_ticket;
}

static void loop_paced(struct caller *caller)
{
    for (; await_ticket(caller); caller->has_ticket = false)
        perform(caller);
}

static int run_caller(void *argument)
{
    struct caller *caller = argument;
    if (workload_is_paced(caller->crew->workload))
        loop_paced(caller);
    else
        loop_closed(caller);
    free(caller);
    return 0;
}

static struct caller *take_recruit(struct team *team)
{
    if (queue_is_empty(&team->recruits))
        return NULL;
    return CONTAINER_OF(queue_take_first(&team->recruits), struct caller, link);
}

/* Even once it is cancelled, it goes on until the leader is done: a recruit may hold a ticket. */
static int run_callers(struct team *team)
{
    int result = 0;
    SCOPE(callers, SCOPE_SUPERVISE, NEVER);
    for (;;) {
        for (struct caller *caller; (caller = take_recruit(team));) {
            if (scope_spawn(&callers, "caller", run_caller, caller, NULL) == 0)
                continue;
            result = scope_check() < 0 ? result : -ENOMEM;
            if (caller->has_ticket)
                ledger_add_unsent(&team->crew->ledger, &caller->ticket, fiber_now());
            free(caller);
        }
        if (!team->link.next)
            break;
        SHIELD(recruiting);
        IGNORE(condition_wait(&team->growing, "a recruit", NEVER));
    }
    IGNORE(scope_join(&callers));
    return result;
}

static int run_on_h2(struct team *team, struct http_endpoint *endpoint)
{
    SUPERVISOR(connections);
    endpoint->supervisor = &connections;
    endpoint->max_streams = team->line.depth;
    return run_callers(team);
}

static int run_team(struct strand *strand, int roused)
{
    (void)roused;
    struct team *team = CONTAINER_OF(strand, struct team, strand);
    int result = workload_is_h2(team->crew->workload) ? run_on_h2(team, team->own_endpoint)
                 : team->line.depth > 1               ? run_callers(team)
                                                      : run_caller(take_recruit(team));
    http_pool_destroy(team->line.pool);
    return result;
}

static void free_team(struct strand *strand)
{
    free(CONTAINER_OF(strand, struct team, strand));
}

static struct team *create_team(struct crew *crew)
{
    const struct workload *workload = crew->workload;
    bool h2 = workload_is_h2(workload);
    struct team *team = memory_exclusive(sizeof *team + (h2 ? sizeof *team->own_endpoint : 0));
    if (!team)
        return NULL;
    if (h2)
        *team->own_endpoint = workload->endpoint;
    bool shares = workload->depth > 1 && !workload->streams_as_needed;
    team->crew = crew;
    team->line.depth = workload->depth;
    team->line.pool = http_pool_create(h2 ? team->own_endpoint : &workload->endpoint,
                                       shares ? HTTP_POOL_ONE_CONNECTION : HTTP_POOL_PRIVATE,
                                       workload->keeps_alive ? 1 : 0);
    queue_init(&team->recruits);
    strand_pin(&team->strand);
    return team;
}

/* The team first runs when the leader's turn is over. */
static int found_team(struct crew *crew, struct team **founded)
{
    static const struct strand_kind kind = {"team", run_team, free_team};
    struct team *team = create_team(crew);
    if (!team)
        return -ENOMEM;
    int result = team->line.pool
                     ? supervisor_start(crew->callers, &team->strand, &kind, thread_index())
                     : -ENOMEM;
    if (result < 0) {
        http_pool_destroy(team->line.pool);
        free(team);
        return result;
    }
    crew->teams++;
    *founded = team;
    return 0;
}

static struct team *take_short_handed(struct crew *crew)
{
    struct team *team = CONTAINER_OF(queue_take_first(&crew->short_handed), struct team, link);
    team->link = (struct queue_link){0};
    condition_broadcast(&team->growing);
    return team;
}

static bool may_found_team(const struct crew *crew)
{
    return crew->teams < crew->bookmark.connections;
}

static bool may_hire(const struct crew *crew)
{
    return may_found_team(crew) || !queue_is_empty(&crew->short_handed);
}

/* A set number of connections fill up evenly. Otherwise one is full before the next is opened. */
static int choose_team(struct crew *crew, struct team **team)
{
    bool spreads = crew->workload->connection_use == CONNECTIONS_EXACT;
    if (queue_is_empty(&crew->short_handed) || (spreads && may_found_team(crew)))
        return found_team(crew, team);
    *team = take_short_handed(crew);
    return 0;
}

/* The caller first runs when the leader's turn is over. */
static int hire(struct crew *crew, struct caller **hired)
{
    struct team *team;
    struct caller *caller = memory_exclusive(sizeof *caller);
    int result = caller ? choose_team(crew, &team) : -ENOMEM;
    if (result < 0) {
        free(caller);
        return result;
    }
    *caller = (struct caller){.crew = crew, .team = team, .is_first = team->hired++ == 0};
    queue_append(&team->recruits, &caller->link);
    if (team->hired < team->line.depth)
        queue_append(&crew->short_handed, &team->link);
    *hired = caller;
    return 0;
}

static int hire_all(struct crew *crew)
{
    for (struct caller *caller; may_hire(crew);)
        TRY(hire(crew, &caller));
    return 0;
}

static struct caller *rouse(struct queue_link *link)
{
    struct caller *caller = CONTAINER_OF(link, struct caller, link);
    queue_remove(link);
    condition_broadcast(&caller->waking);
    return caller;
}

/* A set number of connections take turns, so that all are used. Otherwise the one that was used
 * last goes again, so that as few are open as can be. */
static int engage(struct crew *crew, struct caller **caller)
{
    bool takes_turns = crew->workload->connection_use == CONNECTIONS_EXACT;
    struct queue_link *link = takes_turns ? queue_first(&crew->idle) : queue_last(&crew->idle);
    if (!link || (takes_turns && may_hire(crew)))
        return may_hire(crew) ? hire(crew, caller) : -ECANCELED;
    *caller = rouse(link);
    return 0;
}

/* Between two new connections, the worker looks for answers that would free an old one. */
static int hold_back_hiring(struct crew *crew)
{
    if (crew->workload->connection_use == CONNECTIONS_EXACT || !queue_is_empty(&crew->idle))
        return 0;
    int result = condition_wait(&crew->waking, "a free connection", crew->next_hire_ns);
    crew->next_hire_ns = fiber_after(HIRING_GAP_NS);
    return result == -ETIME ? 0 : result;
}

static int dispatch(struct crew *crew, const struct ticket *ticket)
{
    struct caller *caller;
    TRY(fiber_sleep_until(ticket->due_ns));
    TRY(hold_back_hiring(crew));
    TRY(engage(crew, &caller));
    caller->ticket = *ticket;
    caller->has_ticket = true;
    return 0;
}

static int pace(struct crew *crew)
{
    for (struct ticket ticket;;) {
        bool waited = false;
        for (; queue_is_empty(&crew->idle) && !may_hire(crew); waited = true)
            TRY(condition_wait(&crew->waking, "a free connection", NEVER));
        if (!bookmark_claim(&crew->bookmark, fiber_now(), &ticket))
            return 0;
        crew->ran_short |= waited && ticket.due_ns < fiber_now();

        int result = dispatch(crew, &ticket);
        if (result < 0) {
            ledger_add_unsent(&crew->ledger, &ticket, fiber_now());
            return result;
        }
    }
}

static void dismiss(struct crew *crew)
{
    crew->dismissed = true;
    for (struct queue_link *link; (link = queue_first(&crew->idle));)
        rouse(link);
    while (!queue_is_empty(&crew->short_handed))
        take_short_handed(crew);
}

int crew_lead(void *argument)
{
    struct crew *crew = argument;
    int result = workload_is_paced(crew->workload) ? pace(crew) : hire_all(crew);
    dismiss(crew);
    return result == -ENOMEM ? result : 0;
}
