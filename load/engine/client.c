/* A connection and its callers. They are the fibers of one strand, so they share sends. */
#include "load/engine/worker.h"

#include "base/memory.h"
#include "base/thread.h"
#include "load/engine/step.h"

/* The pause of a closed loop whose attempts keep failing at once. It doubles with each. */
#define FIRST_PAUSE_NS MILLISECOND
#define LONGEST_PAUSE_NS (100 * MILLISECOND)

struct team {
    struct strand strand;
    struct crew *crew;
    struct line line;
    unsigned hired;
    bool has_run;
    struct queue_link link; /* among the short-handed */
    struct queue recruits;  /* callers that have no fiber yet */
    struct condition growing;
    struct http_endpoint own_endpoint[]; /* one for HTTP/2, which names the team's supervisor */
};

static bool took_its_time(enum cause cause)
{
    return cause == CAUSE_TIMEOUT || cause == CAUSE_DEADLINE || cause == CAUSE_VERIFY ||
           cause == CAUSE_POLL_TIMEOUT;
}

/* Attempts that fail at once would flood the target for as long as a timed run lasts. A counted run
 * is bounded anyway, but a caller that meets a shortage must not use up the others' ops. */
static int rest_after(struct caller *caller, enum cause cause)
{
    if (LIKELY(cause == CAUSE_NONE) || took_its_time(cause)) {
        caller->pause_ns = 0;
        return scope_check();
    }
    const struct stage *stage = caller->crew->bookmark.stage;
    if (stage->unit_limit == UNLIMITED || cause_is_shortage(cause)) {
        uint64_t until_ns = fiber_after(caller->pause_ns);
        caller->pause_ns = MIN(2 * caller->pause_ns + FIRST_PAUSE_NS, LONGEST_PAUSE_NS);
        TRY(fiber_sleep_until(MIN(until_ns, stage->end_ns)));
    }
    return fiber_yield();
}

static bool is_surplus(const struct crew *crew)
{
    return crew->busy > crew->bookmark.share &&
           (crew->busy > 1 || !bookmark_has_reserve(&crew->bookmark));
}

static void loop_closed(struct caller *caller)
{
    struct crew *crew = caller->crew;
    /* Every team gets an op before any gets two, so that a short run uses all its connections. */
    if (!caller->is_first && fiber_yield() < 0)
        return;
    while (!is_surplus(crew)) {
        if (!bookmark_claim(&crew->bookmark, fiber_now(), &caller->ticket)) {
            crew->exhausted = true;
            return;
        }
        if (rest_after(caller, perform_unit(crew, &caller->team->line, &caller->ticket)) < 0)
            return;
    }
}

static void forfeit(struct caller *caller)
{
    struct crew *crew = caller->crew;
    if (phase_is_paced(&crew->bookmark.stage->phase))
        ledger_add_unsent(&crew->ledger, &caller->ticket, fiber_now());
}

static void work(struct caller *caller)
{
    struct crew *crew = caller->crew;
    SCOPE(working, SCOPE_SUPERVISE, NEVER);
    caller->scope = &working;
    if (crew->cut_off)
        forfeit(caller);
    else if (phase_is_paced(&crew->bookmark.stage->phase))
        perform_unit(crew, &caller->team->line, &caller->ticket);
    else
        loop_closed(caller);
    caller->scope = NULL;
}

/* Teams are cancelled only when every stage is over, and nobody looks at the idle again. */
static int run_caller(void *argument)
{
    struct caller *caller = argument;
    do {
        work(caller);
        queue_append(&caller->crew->idle, &caller->link);
        crew_relieve(caller);
    } while (condition_wait(&caller->waking, "an op", NEVER) == 0);
    queue_remove(&caller->link);
    free(caller);
    return 0;
}

static struct caller *take_recruit(struct team *team)
{
    if (queue_is_empty(&team->recruits))
        return NULL;
    return CONTAINER_OF(queue_take_first(&team->recruits), struct caller, link);
}

/* There is no memory for its stack. The others carry on, and the result tells of the shortage. */
static void turn_away(struct caller *caller)
{
    unsigned first_op = stage_op_of(caller->crew->bookmark.stage, 0);
    tally_add_attempt(ledger_tally(&caller->crew->ledger, first_op),
                      &(struct attempt){.cause = CAUSE_MEMORY});
    forfeit(caller);
    caller->crew->exhausted = true;
    crew_relieve(caller);
    free(caller);
}

static int run_callers(struct team *team)
{
    int result = 0;
    SCOPE(callers, SCOPE_SUPERVISE, NEVER);
    do {
        for (struct caller *caller; (caller = take_recruit(team));) {
            if (scope_spawn(&callers, "caller", run_caller, caller, NULL) < 0) {
                result = -ENOMEM;
                turn_away(caller);
            }
        }
    } while (condition_wait(&team->growing, "a recruit", NEVER) == 0);
    return result;
}

static int run_on_h2(struct team *team, struct http_endpoint *endpoint)
{
    SUPERVISOR(connections);
    endpoint->supervisor = &connections;
    endpoint->max_streams = team->line.depth;
    return run_callers(team);
}

static int run_team(struct strand *strand, int resumed)
{
    (void)resumed;
    struct team *team = CONTAINER_OF(strand, struct team, strand);
    team->has_run = true;
    int result = workload_is_h2(team->crew->workload) ? run_on_h2(team, team->own_endpoint)
                 : team->line.depth > 1               ? run_callers(team)
                                                      : run_caller(take_recruit(team));
    http_pool_destroy(team->line.pool);
    return result;
}

static void disband(struct team *team)
{
    if (team->hired < team->line.depth)
        queue_remove(&team->link);
    for (struct caller *caller; (caller = take_recruit(team));)
        turn_away(caller);
    http_pool_destroy(team->line.pool);
}

static void free_team(struct strand *strand)
{
    struct team *team = CONTAINER_OF(strand, struct team, strand);
    if (!team->has_run)
        disband(team);
    free(team);
}

static struct team *create_team(struct crew *crew)
{
    const struct workload *workload = crew->workload;
    bool h2 = workload_is_h2(workload);
    struct team *team = memory_exclusive(sizeof *team + (h2 ? sizeof *team->own_endpoint : 0));
    if (!team)
        return NULL;
    if (h2)
        *team->own_endpoint = *crew->endpoint;
    bool shares = workload->depth > 1 && !workload->streams_as_needed;
    team->crew = crew;
    team->line.depth = workload->depth;
    team->line.pool = http_pool_create(h2 ? team->own_endpoint : crew->endpoint,
                                       shares ? HTTP_POOL_ONE_CONNECTION : HTTP_POOL_PRIVATE,
                                       workload->keeps_alive ? 1 : 0);
    queue_init(&team->recruits);
    strand_pin(&team->strand);
    /* Teams keep their stacks to the end, so one that waited for a stack would wait for ever. */
    team->strand.dispensable = true;
    return team;
}

static int found_team(struct crew *crew, struct team **founded)
{
    static const struct strand_kind kind = {"team", run_team, free_team};
    struct team *team = create_team(crew);
    if (!team)
        return -ENOMEM;
    int result = team->line.pool
                     ? supervisor_start(crew->teams, &team->strand, &kind, thread_index())
                     : -ENOMEM;
    if (result < 0) {
        http_pool_destroy(team->line.pool);
        free(team);
        return result;
    }
    crew->team_count++;
    *founded = team;
    return 0;
}

/* A set number of connections fill up evenly. Otherwise one is full before the next is opened. */
static int choose_team(struct crew *crew, struct team **team)
{
    bool spreads = !crew->bookmark.stage->phase.elastic &&
                   crew->team_count * crew->workload->depth < crew->bookmark.share;
    if (spreads || queue_is_empty(&crew->short_handed))
        return found_team(crew, team);
    *team = CONTAINER_OF(queue_take_first(&crew->short_handed), struct team, link);
    condition_broadcast(&(*team)->growing);
    return 0;
}

int crew_hire(struct crew *crew, struct caller **hired)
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
    crew->hired++;
    *hired = caller;
    return 0;
}
