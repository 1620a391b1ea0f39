#include "load/ledger.h"

#include "base/clock.h"
#include "base/memory.h"

void ledger_init(struct ledger *ledger, const struct agenda *agenda)
{
    const struct workload *workload = agenda->workload;
    ledger->agenda = agenda;
    ledger->tallies = must(
        memory_exclusive(workload->phases.count * workload->ops.count * sizeof *ledger->tallies));
    for (size_t i = workload->phases.count; i-- > 0;)
        if (workload->phases.items[i].recorded)
            ledger->series_start_ns = agenda->stages[i].start_ns;
}

void ledger_release(struct ledger *ledger)
{
    free(ledger->tallies);
}

struct tally *ledger_tally(const struct ledger *ledger, size_t phase_index, size_t op_index)
{
    return &ledger->tallies[phase_index * ledger->agenda->workload->ops.count + op_index];
}

/* NULL in a phase that is not recorded. */
static struct tally *tally_for(const struct ledger *ledger, const struct ticket *ticket)
{
    const struct workload *workload = ledger->agenda->workload;
    if (!workload->phases.items[ticket->phase_index].recorded)
        return NULL;
    return ledger_tally(ledger, ticket->phase_index, workload_op_of(workload, ticket->cycle));
}

/* With one writer, a load and a store do, and cost no locked instruction. */
static void publish(_Atomic uint64_t *counter, uint64_t more)
{
    uint64_t count = atomic_load_explicit(counter, memory_order_relaxed);
    atomic_store_explicit(counter, count + more, memory_order_relaxed);
}

void ledger_add_ended(struct ledger *ledger, const struct ticket *ticket,
                      const struct attempt *attempt, struct op_times times)
{
    struct tally *tally = tally_for(ledger, ticket);
    if (!tally)
        return;
    publish(&ledger->ended, 1);
    publish(&ledger->failed, !attempt_is_ok(attempt));
    tally_add_ended(tally, attempt, times);
    series_record(&ledger->series, clock_between(ledger->series_start_ns, times.ended_ns),
                  attempt_is_ok(attempt), clock_between(times.due_ns, times.ended_ns));
}

void ledger_add_cut_off(struct ledger *ledger, const struct ticket *ticket,
                        const struct attempt *attempt, struct op_times times)
{
    struct tally *tally = tally_for(ledger, ticket);
    if (tally)
        tally_add_cut_off(tally, attempt, times);
}

void ledger_add_unsent(struct ledger *ledger, const struct ticket *ticket, uint64_t now_ns)
{
    struct tally *tally = tally_for(ledger, ticket);
    if (tally && ticket->due_ns <= now_ns && ticket->due_ns < ledger->agenda->stop_ns)
        tally_add_unsent(tally, (struct backlog){1, ticket->due_ns, ticket->due_ns}, now_ns);
}
