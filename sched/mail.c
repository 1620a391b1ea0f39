/* How one worker gets another's attention. Mail carries no message: it is a strand, whose owner
 * then looks at what may have changed for it. */
#include "sched/internal.h"

#include <sys/eventfd.h>

void mail_signal_worker(struct worker *worker)
{
    eventfd_write(worker->wake_fd, 1);
}

/* A worker sets `sleeping` and then looks at its mailbox; a sender fills the mailbox and then looks
 * at `sleeping`. All four are sequentially consistent, so one of the two sees the other. */
bool mail_wake(struct worker *worker)
{
    if (!atomic_load(&worker->sleeping) || !atomic_exchange(&worker->sleeping, false))
        return false;
    mail_signal_worker(worker);
    return true;
}

static void post(struct strand *strand)
{
    struct worker *owner = atomic_load(&strand->owner);
    struct strand *newest = atomic_load_explicit(&owner->mailbox, memory_order_relaxed);
    do
        strand->next_mailed = newest;
    while (!atomic_compare_exchange_weak(&owner->mailbox, &newest, strand));
    mail_wake(owner);
}

void mail_strand(struct strand *strand)
{
    if (!atomic_exchange(&strand->mailed, true))
        post(strand);
}

static struct strand *oldest_first(struct strand *newest)
{
    struct strand *reversed = NULL;
    for (struct strand *next; newest; reversed = newest, newest = next) {
        next = newest->next_mailed;
        newest->next_mailed = reversed;
    }
    return reversed;
}

void mail_read(struct worker *worker)
{
    if (!atomic_load_explicit(&worker->mailbox, memory_order_relaxed))
        return;
    struct strand *strand = oldest_first(atomic_exchange(&worker->mailbox, NULL));
    for (struct strand *next; strand; strand = next) {
        next = strand->next_mailed;
        /* Mail follows a strand that moves. It catches up, as a mailed strand is not offered. */
        if (atomic_load(&strand->offered) || atomic_load(&strand->owner) != worker) {
            post(strand);
        } else {
            atomic_store(&strand->mailed, false);
            strand_receive_mail(worker, strand);
        }
    }
}
