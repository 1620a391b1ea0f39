#include "tests/unit/support/overload_model.h"

#include "base/arena.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"
#include "sched/primitives/wheel.h"
#include "server/overload/admission_queue.h"

#include <math.h>

struct request {
    struct admission_waiter waiter;
    struct timer impatience, completion;
    struct queue_link at_upstream;
    enum { IN_WEFT, QUEUED_UPSTREAM, IN_SERVICE, OVER } place;
    bool abandoned;
};

static struct {
    const struct model *model;
    struct era *era;
    struct random arrivals, work; /* apart, so that a seed gives the same work under any limit */
    struct wheel wheel;
    struct arena arena;
    struct admission_queue admission;
    struct queue upstream_queue;
    struct timer arrival;
    unsigned busy;
    uint64_t now_ns, counting_from_ns;
} world;

static uint64_t nanoseconds(double seconds)
{
    return (uint64_t)(seconds * SECOND);
}

static double exponential(struct random *random)
{
    return -log(1 - random_fraction(random));
}

/* Each has a mean of 1. */
static double draw_service(void)
{
    double lot = random_fraction(&world.work);
    switch (world.model->spread) {
    case STEADY:
        return 0.995 + 0.01 * lot;
    case JITTERY:
        return 0.6 + 0.8 * lot;
    case EXPONENTIAL:
        return exponential(&world.work);
    case LONG_TAILED: /* log-normal, by the Box-Muller transform */
        return exp(sqrt(2 * exponential(&world.work)) * cos(2 * M_PI * lot) - 0.5);
    case TWO_KINDS:
        return lot < 0.1 ? 8.2 : 0.2;
    default:
        return lot < 0.1 ? 9.1 : 0.1;
    }
}

static bool is_counted(void)
{
    return world.now_ns >= world.counting_from_ns;
}

static void start_work(void)
{
    while (world.busy < world.era->slots && !queue_is_empty(&world.upstream_queue)) {
        struct request *request =
            CONTAINER_OF(queue_take_first(&world.upstream_queue), struct request, at_upstream);
        request->place = IN_SERVICE;
        world.busy++;
        wheel_add(&world.wheel, &request->completion,
                  world.now_ns + nanoseconds(world.era->service * draw_service()));
    }
}

static void act_on(struct request *request, uint64_t leaves_ns)
{
    timer_unset(&request->impatience);
    if (request->waiter.state == WAITER_REFUSED) {
        world.era->shed += is_counted();
        return;
    }
    wheel_add(&world.wheel, &request->impatience, leaves_ns);
    request->place = QUEUED_UPSTREAM;
    queue_append(&world.upstream_queue, &request->at_upstream);
}

static void settle(void)
{
    for (struct admission_waiter *waiter;
         (waiter = admission_next(&world.admission, world.now_ns));) {
        struct request *request = CONTAINER_OF(waiter, struct request, waiter);
        act_on(request, world.model->tells ? waiter->deadline_ns : request->impatience.at_ns);
    }
    start_work();
}

static void finish(struct request *request, enum outcome_kind outcome)
{
    admission_report(&world.admission, &request->waiter, outcome, world.now_ns);
    admission_leave(&world.admission, request->waiter.account,
                    world.now_ns - request->waiter.admitted_ns);
}

static void complete(struct timer *timer)
{
    struct request *request = CONTAINER_OF(timer, struct request, completion);
    world.busy--;
    if (!request->abandoned) {
        timer_unset(&request->impatience);
        finish(request, OUTCOME_ANSWERED);
        world.era->goodput += is_counted();
        world.era->upstream_latency +=
            is_counted() * (double)(world.now_ns - request->waiter.admitted_ns) / SECOND;
    }
    settle();
}

static void give_up(struct timer *timer)
{
    struct request *request = CONTAINER_OF(timer, struct request, impatience);
    request->abandoned = true;
    if (request->place == IN_WEFT) {
        admission_withdraw(&world.admission, &request->waiter, world.now_ns);
        world.era->shed += is_counted();
        return;
    }
    world.era->late += is_counted();
    finish(request, OUTCOME_ABANDONED);
    if (world.model->notices && request->place == QUEUED_UPSTREAM) {
        queue_remove(&request->at_upstream);
    } else if (world.model->notices) {
        timer_unset(&request->completion);
        world.busy--;
    }
    settle();
}

static void arrive(struct timer *timer)
{
    const struct model *model = world.model;
    double gap = world.era->service / world.era->slots / world.era->load;
    wheel_add(&world.wheel, timer,
              world.now_ns +
                  nanoseconds(gap * (model->poisson ? exponential(&world.arrivals) : 1)));
    world.era->offered += is_counted();

    struct request *request = must(arena_array(&world.arena, 1, sizeof *request));
    uint64_t leaves_ns = world.now_ns + nanoseconds(model->patience);
    request->waiter.deadline_ns = model->tells ? leaves_ns : NEVER;
    request->impatience.fire = give_up;
    request->completion.fire = complete;
    if (admission_try(&world.admission, &request->waiter, world.now_ns)) {
        act_on(request, leaves_ns);
    } else {
        admission_enqueue(&world.admission, &request->waiter, world.now_ns);
        wheel_add(&world.wheel, &request->impatience, MIN(leaves_ns, request->waiter.give_up_ns));
    }
    settle();
}

static void run_era(struct era *era)
{
    uint64_t end_ns = world.now_ns + nanoseconds(era->length);
    world.era = era;
    world.counting_from_ns = world.now_ns + nanoseconds(era->settling);
    while (world.now_ns < end_ns) {
        world.now_ns = MAX(world.now_ns, MIN(end_ns, wheel_next(&world.wheel)));
        wheel_advance(&world.wheel, world.now_ns);
    }
    era->upstream_latency /= fmax(era->goodput, 1);
    era->goodput /= (era->length - era->settling) * era->slots / era->service;
}

void model_run(const struct model *model, struct era *eras, unsigned count)
{
    memset(&world, 0, sizeof world);
    world.model = model;
    world.arrivals.state = model->seed;
    world.work.state = ~model->seed;
    world.now_ns = 1000 * SECOND;
    world.arrival.fire = arrive;
    queue_init(&world.upstream_queue);
    admission_init(&world.admission, model->fixed_limit, 10000);
    wheel_add(&world.wheel, &world.arrival, world.now_ns);
    for (unsigned i = 0; i < count; i++)
        run_era(&eras[i]);
    arena_release(&world.arena);
}
