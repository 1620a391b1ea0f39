#include "server/overload/admission_queue.h"

#include "base/clock.h"
#include "base/macros.h"

/* A queue that is older than this is not a burst any more. */
#define STANDING_NS (100 * MILLISECOND)
#define PRESSING_NS (500 * MILLISECOND)
#define OVERLOAD_LASTS_NS SECOND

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
    queue_init(&admission->queue);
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
    if (admission->queued > 0 || !has_room(admission, now_ns))
        return false;
    admit(admission, waiter, now_ns);
    return true;
}

static bool is_overloaded(const struct admission_queue *admission, uint64_t now_ns)
{
    return now_ns < admission->overloaded_until_ns;
}

/* One request that is lost may be chance. A share of them is overload. */
static void record_loss(struct admission_queue *admission, bool lost, uint64_t now_ns)
{
    admission->lost_share += (lost - admission->lost_share) / 32;
    if (lost && admission->lost_share > 0.15) {
        admission->overloaded_until_ns = now_ns + OVERLOAD_LASTS_NS;
        adaptive_limit_note_pressure(&admission->adaptive, seconds(now_ns));
    }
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
    if (is_overloaded(admission, now_ns))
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
    queue_append(&admission->queue, &waiter->link);
    if (admission->queued++ == 0) {
        admission->standing_since_ns = now_ns;
        admission->longest_queue = 0;
    }

    /* A fixed number of patient clients makes a queue that stands and does not grow. */
    uint64_t standing_ns = clock_between(admission->standing_since_ns, now_ns);
    if (standing_ns > STANDING_NS && admission->queued > admission->longest_queue)
        admission->overloaded_until_ns = now_ns + OVERLOAD_LASTS_NS;
    if (standing_ns > PRESSING_NS)
        adaptive_limit_note_pressure(&admission->adaptive, seconds(now_ns));
    admission->longest_queue = MAX(admission->longest_queue, admission->queued);
}

static struct admission_waiter *dequeue(struct admission_queue *admission, struct queue_link *link)
{
    queue_remove(link);
    admission->queued--;
    return CONTAINER_OF(link, struct admission_waiter, link);
}

void admission_withdraw(struct admission_queue *admission, struct admission_waiter *waiter,
                        uint64_t now_ns)
{
    dequeue(admission, &waiter->link)->state = WAITER_REFUSED;
    record_loss(admission, true, now_ns);
}

/* The quickest answer is that of this period and the last. */
static void note_answer(struct admission_queue *admission, uint64_t latency_ns, uint64_t now_ns)
{
    uint64_t *quickest_ns = admission->quickest_ns;
    if (admission->period_began_ns == 0)
        admission->mean_ns = quickest_ns[0] = latency_ns;
    if (admission->answers++ == ANSWERS_A_PERIOD ||
        clock_between(admission->period_began_ns, now_ns) > MAX(admission->mean_ns, STANDING_NS)) {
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
    record_loss(admission, outcome == OUTCOME_ABANDONED && waiter->waited, now_ns);
    if (!admission->fixed_limit)
        adaptive_limit_finish(&admission->adaptive, seconds(now_ns), waiter->window_id,
                              seconds(waiter->admitted_ns), outcome, admission->in_flight);
}

void admission_leave(struct admission_queue *admission)
{
    admission->in_flight--;
}

uint64_t admission_hold_limit(const struct admission_queue *admission)
{
    return admission->answers == 0 ? NEVER : MAX(SECOND, 20 * quickest_answer(admission));
}

struct admission_waiter *admission_next(struct admission_queue *admission, uint64_t now_ns)
{
    bool overloaded = is_overloaded(admission, now_ns);
    struct queue_link *oldest = queue_first(&admission->queue),
                      *newest = queue_last(&admission->queue);
    bool room = has_room(admission, now_ns);
    if (!oldest || (!room && admission->queued <= admission->queue_limit))
        return NULL;

    /* A full queue drops the one that would be served last. */
    struct admission_waiter *waiter =
        CONTAINER_OF(room == overloaded ? newest : oldest, struct admission_waiter, link);
    if (room && now_ns < waiter->give_up_ns)
        admit(admission, dequeue(admission, &waiter->link), now_ns);
    else
        admission_withdraw(admission, waiter, now_ns);
    return waiter;
}
