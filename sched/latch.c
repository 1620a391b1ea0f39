#include "sched/latch.h"

#include "sched/internal.h"

void latch_init(struct latch *latch)
{
    *latch = (struct latch){.fiber = fiber_current(), .strand = strand_current()};
}

int latch_wait(struct latch *latch, const char *what, uint64_t until_ns)
{
    int result = 0;
    list_push(&latch->strand->latches, &latch->link);
    while (result == 0 && !latch_is_open(latch))
        result = fiber_park(what, until_ns);
    link_remove(&latch->link);
    return result;
}

void latch_open(struct latch *latch)
{
    atomic_store(&latch->open, true);
    mail_strand(latch->strand);
}

void latch_wake_opened(struct strand *strand)
{
    LIST_FOR_EACH(link, &strand->latches) {
        struct latch *latch = CONTAINER_OF(link, struct latch, link);
        if (latch_is_open(latch))
            fiber_wake(latch->fiber);
    }
}
