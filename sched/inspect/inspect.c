#include "sched/inspect/inspect.h"

#include "sched/internal.h"
#include "sched/latch.h"

#include <stdlib.h>

#define TURN_RETRY_NS MILLISECOND

/* The survey under way. A strand that is asked gets a ticket: the round's number and its worker's
 * index. The ticket of a round that gave up on it is void. */
static struct {
    pthread_mutex_t lock;
    struct survey *survey; /* NULL between rounds */
    uint32_t number;
    size_t answers, expected;
    struct latch *complete;
} current = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool begin_round(struct survey *survey, struct latch *complete)
{
    pthread_mutex_lock(&current.lock);
    bool is_free = !current.survey;
    if (is_free) {
        current.survey = survey;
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
    current.survey->workers[index].asked++;
    atomic_store(&strand->survey_ticket, (uint64_t)current.number << 32 | index);
    mail_strand(strand);
}

static void expect_answers(const struct survey *survey)
{
    pthread_mutex_lock(&current.lock);
    current.expected = 0;
    for (unsigned i = 0; i < runtime_workers(); i++)
        current.expected += survey->workers[i].asked;
    if (current.answers == current.expected)
        latch_open(current.complete);
    pthread_mutex_unlock(&current.lock);
}

void survey_answer(struct worker *worker, struct strand *strand)
{
    uint64_t ticket = atomic_exchange(&strand->survey_ticket, 0);
    pthread_mutex_lock(&current.lock);
    struct survey *survey = current.survey;
    if (survey && ticket >> 32 == current.number) {
        survey->workers[(uint32_t)ticket].answered++;
        survey->workers[worker->index].ready = worker->ready.count + worker->heavy.count;
        if (strand->state != STRAND_ENDED)
            survey->visit(survey, strand);
        if (++current.answers == current.expected)
            latch_open(current.complete);
    }
    pthread_mutex_unlock(&current.lock);
}

static void end_round(struct survey *survey)
{
    pthread_mutex_lock(&current.lock);
    survey->unanswered = current.expected - current.answers;
    current.survey = NULL;
    pthread_mutex_unlock(&current.lock);

    struct worker *workers = worker_self()->runtime->workers;
    for (unsigned i = 0; i < runtime_workers(); i++) {
        survey->workers[i].offered = runqueue_size(&workers[i].offered);
        survey->workers[i].running = atomic_load(&workers[i].running);
    }
}

int survey_run(struct survey *survey)
{
    survey->workers = calloc(runtime_workers(), sizeof *survey->workers);
    if (!survey->workers)
        return -ENOMEM;
    struct latch complete;
    latch_init(&complete);
    while (!begin_round(survey, &complete))
        TRY(fiber_sleep_until(fiber_after(TURN_RETRY_NS)));

    supervisor_for_every_strand(ask);
    expect_answers(survey);
    int result = latch_wait(&complete, "survey", fiber_after(SURVEY_PATIENCE_NS));
    end_round(survey);
    return result == -ETIME ? 0 : result;
}

void survey_release(struct survey *survey)
{
    free(survey->workers);
}

struct scope *survey_root(struct strand *strand)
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

struct scope *survey_next_child(struct scope *scope, struct scope *previous)
{
    if (previous && !link_is_listed(&previous->sibling))
        return NULL;
    struct link *next = previous ? previous->sibling.next : scope->children.first;
    return next ? CONTAINER_OF(next, struct scope, sibling) : shield_under(scope);
}

struct scope_view survey_view(const struct scope *scope)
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
