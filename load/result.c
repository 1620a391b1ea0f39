#include "load/result.h"

#include "base/clock.h"
#include "base/memory.h"
#include "load/warnings.h"

static uint64_t time_until(const struct figures *figures, uint64_t last_ns)
{
    uint64_t taken_ns = clock_between(figures->start_ns, last_ns);
    return MAX(figures->planned_ns, taken_ns);
}

static double rate_of(uint64_t count, uint64_t duration_ns)
{
    return duration_ns ? (double)count * (double)SECOND / (double)duration_ns : 0;
}

uint64_t figures_duration(const struct figures *figures)
{
    return time_until(figures, MAX(figures->tally.last_sent_ns, figures->tally.last_ended_ns));
}

double figures_sent_rate(const struct figures *figures)
{
    uint64_t sending_ns = figures->target_rate > 0
                              ? time_until(figures, figures->tally.last_sent_ns)
                              : figures_duration(figures);
    return rate_of(tally_sent(&figures->tally), sending_ns);
}

double figures_ok_rate(const struct figures *figures)
{
    return rate_of(figures->tally.ok, figures_duration(figures));
}

static uint64_t planned_time(const struct phase *phase, uint64_t start_ns, uint64_t stop_ns)
{
    uint64_t planned_ns = phase->duration_ns;
    if (planned_ns == NEVER && phase->rate > 0) {
        struct schedule even = schedule_make(ARRIVALS_CONSTANT, phase->rate, 0, 0);
        planned_ns = schedule_due(&even, phase->cycles);
    }
    if (stop_ns != NEVER)
        return MIN(planned_ns, clock_between(start_ns, stop_ns));
    return planned_ns == NEVER ? 0 : planned_ns;
}

static void frame(struct figures *figures, const struct agenda *agenda, size_t phase_index,
                  size_t sharers)
{
    const struct phase *phase = &agenda->workload->phases.items[phase_index];
    figures->start_ns = agenda->stages[phase_index].start_ns;
    figures->planned_ns = planned_time(phase, figures->start_ns, agenda->stop_ns);
    figures->target_rate = phase->rate / (double)sharers;
}

static void add_phase(struct result *result, const struct agenda *agenda, size_t phase_index,
                      uint64_t now_ns)
{
    size_t op_count = agenda->workload->ops.count;
    struct phase_result *phase = &result->phases.items[result->phases.count++];
    phase->phase = &agenda->workload->phases.items[phase_index];
    phase->by_op = must(calloc(op_count, sizeof *phase->by_op));
    frame(&phase->all, agenda, phase_index, 1);

    struct backlog backlog = agenda_backlog(agenda, phase_index);
    for (size_t i = 0; i < op_count; i++) {
        struct backlog share = backlog;
        share.count = (backlog.count + i) / op_count;
        frame(&phase->by_op[i], agenda, phase_index, op_count);
        tally_add_unsent(&phase->by_op[i].tally, share, now_ns);
    }
}

struct result *result_create(const struct agenda *agenda, uint64_t now_ns)
{
    const struct workload *workload = agenda->workload;
    struct result *result = must(calloc(1, sizeof *result));
    result->workload = workload;
    result->outcome = agenda->stop_ns == NEVER ? OUTCOME_COMPLETED : OUTCOME_INTERRUPTED;
    result->phases.items = must(calloc(workload->phases.count, sizeof *result->phases.items));
    for (size_t i = 0; i < workload->phases.count; i++)
        if (workload->phases.items[i].recorded)
            add_phase(result, agenda, i, now_ns);
    return result;
}

void result_destroy(struct result *result)
{
    for (size_t i = 0; i < result->phases.count; i++)
        free(result->phases.items[i].by_op);
    free(result->phases.items);
    free(result);
}

void result_add_ledger(struct result *result, const struct ledger *ledger)
{
    const struct workload *workload = result->workload;
    for (size_t i = 0; i < result->phases.count; i++) {
        struct phase_result *phase = &result->phases.items[i];
        size_t phase_index = (size_t)(phase->phase - workload->phases.items);
        for (size_t op = 0; op < workload->ops.count; op++)
            tally_merge(&phase->by_op[op].tally, ledger_tally(ledger, phase_index, op));
    }
    series_merge(&result->series, &ledger->series);
}

void result_conclude(struct result *result)
{
    result->all.start_ns = result->phases.items[0].all.start_ns;
    result->all.target_rate = workload_last_phase(result->workload)->rate;
    for (size_t i = 0; i < result->phases.count; i++) {
        struct phase_result *phase = &result->phases.items[i];
        for (size_t op = 0; op < result->workload->ops.count; op++)
            tally_merge(&phase->all.tally, &phase->by_op[op].tally);
        tally_merge(&result->all.tally, &phase->all.tally);
        result->all.planned_ns += phase->all.planned_ns;
    }
    if (result->outcome == OUTCOME_COMPLETED && result->all.tally.ok == 0)
        result->outcome = OUTCOME_FAILED;
    warnings_add(result);
}

const char *outcome_name(enum outcome outcome)
{
    static const char *const names[] = {"completed", "failed", "interrupted"};
    return names[outcome];
}
