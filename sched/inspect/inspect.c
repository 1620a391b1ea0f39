#include "sched/inspect/inspect.h"

#include "sched/internal.h"
#include "sched/latch.h"

#include <stdlib.h>

#define TURN_RETRY_NS MILLISECOND

/* The inspection under way. Each strand gets a ticket, which holds the round's number and its
 * worker's index. A ticket from a round that has timed out is ignored. */
static struct {
    pthread_mutex_t lock;
    struct inspection *inspection; /* NULL between rounds */
    uint32_t number;
    size_t answers, expected;
    struct latch *complete;
} current = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool begin_round(struct inspection *inspection, struct latch *complete)
{
    pthread_mutex_lock(&current.lock);
    bool is_free = !current.inspection;
    if (is_free) {
        current.inspection = inspection;
        current.number = current.number % UINT32_MAX + 1;
        current.answers = 0;
        current.expected = SIZE_MAX;
        current.complete = complete;
    }
    pthread_mutex_unlock(&current.lock);
    return is_free;
}

static void ask(struct strand *strand)
{
    unsigned index = atomic_load(&strand->owner)->index;
    current.inspection->workers[index].asked++;
    atomic_store(&strand->inspect_ticket, (uint64_t)current.number << 32 | index);
    mail_strand(strand);
}

static void expect_answers(const struct inspection *inspection)
{
    pthread_mutex_lock(&current.lock);
    current.expected = 0;
    for (unsigned i = 0; i < runtime_workers(); i++)
        current.expected += inspection->workers[i].asked;
    if (current.answers == current.expected)
        latch_open(current.complete);
    pthread_mutex_unlock(&current.lock);
}

void inspect_answer(struct worker *worker, struct strand *strand)
{
    uint64_t ticket = atomic_exchange(&strand->inspect_ticket, 0);
    pthread_mutex_lock(&current.lock);
    struct inspection *inspection = current.inspection;
    if (inspection && ticket >> 32 == current.number) {
        inspection->workers[(uint32_t)ticket].answered++;
        inspection->workers[worker->index].ready = worker->ready.count + worker->low_priority.count;
        if (strand->state != STRAND_ENDED)
            inspection->visit(inspection, strand);
        if (++current.answers == current.expected)
            latch_open(current.complete);
    }
    pthread_mutex_unlock(&current.lock);
}

static void end_round(struct inspection *inspection)
{
    pthread_mutex_lock(&current.lock);
    inspection->unanswered = current.expected - current.answers;
    current.inspection = NULL;
    pthread_mutex_unlock(&current.lock);

    struct worker *workers = worker_self()->runtime->workers;
    for (unsigned i = 0; i < runtime_workers(); i++) {
        inspection->workers[i].offered = runqueue_size(&workers[i].offered);
        inspection->workers[i].running = atomic_load(&workers[i].running);
    }
}

int inspect_run(struct inspection *inspection)
{
    inspection->workers = calloc(runtime_workers(), sizeof *inspection->workers);
    if (!inspection->workers)
        return -ENOMEM;
    struct latch complete;
    latch_init(&complete);
    while (!begin_round(inspection, &complete))
        TRY(fiber_sleep_until(fiber_after(TURN_RETRY_NS)));

    supervisor_for_every_strand(ask);
    expect_answers(inspection);
    int result = latch_wait(&complete, "inspection", fiber_after(INSPECT_TIMEOUT_NS));
    end_round(inspection);
    return result == -ETIME ? 0 : result;
}

void inspect_release(struct inspection *inspection)
{
    free(inspection->workers);
}

struct scope *inspect_root(struct strand *strand)
{
    return strand->root ? &strand->root->own_scope : NULL;
}

/* A shield is in no list of children: only its fiber's chain of scopes leads to it. */
static struct scope *shield_under(const struct scope *scope)
{
    for (struct scope *inner = scope->fiber->scope; inner != scope; inner = inner->parent)
        if (inner->parent == scope)
            return link_is_listed(&inner->sibling) ? NULL : inner;
    return NULL;
}

struct scope *inspect_next_child(struct scope *scope, struct scope *previous)
{
    if (previous && !link_is_listed(&previous->sibling))
        return NULL;
    struct link *next = previous ? previous->sibling.next : scope->children.first;
    return next ? CONTAINER_OF(next, struct scope, sibling) : shield_under(scope);
}

struct scope_view inspect_view(const struct scope *scope)
{
    const struct fiber *fiber = scope->fiber;
    struct scope_view view = {.is_fiber = scope == &fiber->own_scope, .left_ns = NEVER};
    if (scope->deadline_ns != NEVER)
        view.left_ns = clock_between(fiber_now(), scope->deadline_ns);
    if (fiber->scope == scope) {
        bool is_parked = fiber->state == FIBER_PARKED;
        view.waits_for = is_parked ? fiber->waits_for : "worker";
        view.waited_ns = is_parked ? clock_between(fiber->parked_ns, fiber_now()) : 0;
    }
    return view;
}
