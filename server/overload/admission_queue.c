#include "server/overload/admission_queue.h"

#include "base/clock.h"
#include "base/macros.h"

/* A queue that has stood for this long is a reason for an adaptive limit to stay. */
#define PRESSING_NS (500 * MILLISECOND)

/* Less than a millisecond counts as expired. */
#define LEAST_NEED_NS (2 * MILLISECOND)

enum { ANSWERS_A_PERIOD = 32 };

static double seconds(uint64_t time_ns)
{
    return (double)time_ns / SECOND;
}

void admission_init(struct admission_queue *admission, unsigned fixed_limit, unsigned queue_limit)
{
    *admission = (struct admission_queue){.fixed_limit = fixed_limit,
                                          .queue_limit = queue_limit,
                                          .limit = fixed_limit ? fixed_limit : NO_LIMIT};
    for (size_t i = 0; i < PRIORITY_COUNT; i++)
        fair_queue_init(&admission->queues[i]);
}

void admission_destroy(struct admission_queue *admission)
{
    for (size_t i = 0; i < PRIORITY_COUNT; i++)
        fair_queue_destroy(&admission->queues[i]);
}

static struct fair_queue *queue_of(struct admission_queue *admission,
                                   const struct admission_waiter *waiter)
{
    return &admission->queues[waiter->account.priority];
}

static bool has_room(struct admission_queue *admission, uint64_t now_ns)
{
    if (!admission->fixed_limit)
        admission->limit = adaptive_limit_current(&admission->adaptive, seconds(now_ns));
    return admission->in_flight < admission->limit;
}

static void admit(struct admission_queue *admission, struct admission_waiter *waiter,
                  uint64_t now_ns)
{
    admission->in_flight++;
    fair_queue_take_slot(queue_of(admission, waiter), waiter->account.tenant);
    waiter->state = WAITER_ADMITTED;
    waiter->admitted_ns = now_ns;
    double time_budget =
        waiter->deadline_ns == NEVER ? 0 : seconds(clock_between(now_ns, waiter->deadline_ns));
    if (!admission->fixed_limit)
        waiter->window_id = adaptive_limit_admit(&admission->adaptive, seconds(now_ns),
                                                 admission->in_flight, time_budget);
}

bool admission_try(struct admission_queue *admission, struct admission_waiter *waiter,
                   uint64_t now_ns)
{
    waiter->account.tenant = fair_queue_find(queue_of(admission, waiter), waiter->tenant_id);
    if (admission->backlog.length > 0 || !has_room(admission, now_ns))
        return false;
    admit(admission, waiter, now_ns);
    return true;
}

/* A report may come after the slot was given back, when the tenant's entry may be another's. */
static void record_loss(struct admission_queue *admission, const struct admission_waiter *waiter,
                        bool lost, uint64_t now_ns)
{
    struct tenant *tenant = waiter->account.tenant;
    if (tenant->id == 0 || tenant->id == waiter->tenant_id)
        backlog_record_loss(&tenant->backlog, lost, now_ns);
    if (backlog_record_loss(&admission->backlog, lost, now_ns))
        adaptive_limit_note_pressure(&admission->adaptive, seconds(now_ns));
}

static uint64_t quickest_answer(const struct admission_queue *admission)
{
    return MIN(admission->quickest_ns[0], admission->quickest_ns[1]);
}

/* Normally a request waits for as long as the quickest response would still be in time. Under
 * overload that would waste places on requests that will probably time out, so a request needs the
 * time of an average response. */
static uint64_t time_needed(const struct admission_queue *admission, uint64_t left_ns,
                            uint64_t now_ns)
{
    uint64_t needed_ns = quickest_answer(admission);
    if (backlog_is_overloaded(&admission->backlog, now_ns))
        needed_ns = MAX(needed_ns + needed_ns / 64, MIN(admission->mean_ns, left_ns / 2));
    return needed_ns + LEAST_NEED_NS;
}

void admission_enqueue(struct admission_queue *admission, struct admission_waiter *waiter,
                       uint64_t now_ns)
{
    uint64_t deadline_ns = waiter->deadline_ns;
    waiter->state = WAITER_WAITING;
    waiter->waited = true;
    waiter->give_up_ns =
        deadline_ns == NEVER
            ? NEVER
            : clock_between(time_needed(admission, clock_between(now_ns, deadline_ns), now_ns),
                            deadline_ns);
    fair_queue_add(queue_of(admission, waiter), waiter->account.tenant, &waiter->link, now_ns);
    admission->queued[waiter->account.priority]++;
    backlog_grow(&admission->backlog, now_ns);
    if (clock_between(admission->backlog.standing_since_ns, now_ns) > PRESSING_NS)
        adaptive_limit_note_pressure(&admission->adaptive, seconds(now_ns));
}

static void dequeue(struct admission_queue *admission, struct admission_waiter *waiter)
{
    fair_queue_remove(queue_of(admission, waiter), waiter->account.tenant, &waiter->link);
    admission->queued[waiter->account.priority]--;
    admission->backlog.length--;
}

void admission_withdraw(struct admission_queue *admission, struct admission_waiter *waiter,
                        uint64_t now_ns)
{
    dequeue(admission, waiter);
    waiter->state = WAITER_REFUSED;
    record_loss(admission, waiter, true, now_ns);
}

/* The quickest answer is that of this period and the last. */
static void note_answer(struct admission_queue *admission, uint64_t latency_ns, uint64_t now_ns)
{
    uint64_t *quickest_ns = admission->quickest_ns;
    if (admission->period_began_ns == 0)
        admission->mean_ns = quickest_ns[0] = latency_ns;
    if (admission->answers++ == ANSWERS_A_PERIOD ||
        clock_between(admission->period_began_ns, now_ns) >
            MAX(admission->mean_ns, BACKLOG_STANDING_NS)) {
        quickest_ns[1] = quickest_ns[0];
        quickest_ns[0] = latency_ns;
        admission->period_began_ns = now_ns;
        admission->answers = 1;
    }
    quickest_ns[0] = MIN(quickest_ns[0], latency_ns);
    admission->mean_ns = (15 * admission->mean_ns + latency_ns) / 16;
}

void admission_report(struct admission_queue *admission, const struct admission_waiter *waiter,
                      enum outcome_kind outcome, uint64_t now_ns)
{
    if (outcome == OUTCOME_ANSWERED)
        note_answer(admission, clock_between(waiter->admitted_ns, now_ns), now_ns);
    record_loss(admission, waiter, outcome == OUTCOME_ABANDONED && waiter->waited, now_ns);
    if (!admission->fixed_limit)
        adaptive_limit_finish(&admission->adaptive, seconds(now_ns), waiter->window_id,
                              seconds(waiter->admitted_ns), outcome, admission->in_flight);
}

void admission_leave(struct admission_queue *admission, struct admission_account account,
                     uint64_t held_ns)
{
    fair_queue_return_slot(&admission->queues[account.priority], account.tenant, held_ns);
    admission->in_flight--;
}

uint64_t admission_hold_limit(const struct admission_queue *admission)
{
    return admission->answers == 0 ? NEVER : MAX(SECOND, 20 * quickest_answer(admission));
}

static struct admission_waiter *first_waiter(struct admission_queue *admission,
                                             enum tenant_order order, uint64_t now_ns)
{
    static const enum route_priority priorities[TENANT_ORDER_COUNT][PRIORITY_COUNT] = {
        [TENANT_NEXT_SERVED] = {PRIORITY_HIGH, PRIORITY_NORMAL, PRIORITY_LOW},
        [TENANT_NEXT_EVICTED] = {PRIORITY_LOW, PRIORITY_NORMAL, PRIORITY_HIGH}};
    for (size_t i = 0; i < PRIORITY_COUNT; i++) {
        struct queue_link *link =
            fair_queue_first(&admission->queues[priorities[order][i]], order, now_ns);
        if (link)
            return CONTAINER_OF(link, struct admission_waiter, link);
    }
    return NULL;
}

struct admission_waiter *admission_next(struct admission_queue *admission, uint64_t now_ns)
{
    bool room = has_room(admission, now_ns);
    if (admission->backlog.length <= (room ? 0 : admission->queue_limit))
        return NULL;
    struct admission_waiter *waiter =
        first_waiter(admission, room ? TENANT_NEXT_SERVED : TENANT_NEXT_EVICTED, now_ns);
    if (!waiter)
        return NULL;
    if (room && now_ns < waiter->give_up_ns) {
        dequeue(admission, waiter);
        admit(admission, waiter, now_ns);
    } else {
        admission_withdraw(admission, waiter, now_ns);
    }
    return waiter;
}
