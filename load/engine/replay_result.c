#include "load/engine/replay_result.h"

#include "load/model/replay.h"
#include "load/util/printable.h"
#include "load/worker/replay_run.h"

#include <inttypes.h>

void replay_end_phase(struct phase_runner *runner)
{
    const struct phase_run *phase_run = runner->phase_run;
    struct result *result = runner->run->result;
    if (!replay_count_backlog(runner->workers[0]))
        result_warn(result, "replay_backlog",
                    "The run ended so far behind the log that not all of the requests that were "
                    "never sent are counted. Lower --speed.");
    for (size_t op = 0; op < phase_run->ops.count; op++)
        for (unsigned i = 0; i < phase_run->workload->workers; i++)
            replay_stats_add(result->replay, phase_run->ops.items[op].op->name,
                             &runner->workers[i]->recorder.status_pairs[op]);
}

static int by_ops_falling(const void *a, const void *b)
{
    const struct per_op_stats *first = a, *second = b;
    uint64_t a_ops = op_stats_total(&first->figures.stats);
    uint64_t b_ops = op_stats_total(&second->figures.stats);
    if (a_ops != b_ops)
        return a_ops < b_ops ? 1 : -1;
    return (first->op > second->op) - (first->op < second->op);
}

static void set_target_rate(struct period_stats *figures)
{
    if (figures->planned_ns > 0)
        figures->target_rate =
            (double)op_stats_total(&figures->stats) * SECOND / (double)figures->planned_ns;
}

void replay_settle_figures(struct phase_result *figures)
{
    struct per_op_stats *ops = figures->ops.items;
    qsort(ops, figures->ops.count, sizeof *ops, by_ops_falling);
    while (figures->ops.count > 0 && !op_stats_total(&ops[figures->ops.count - 1].figures.stats))
        op_stats_release(&ops[--figures->ops.count].figures.stats);
    set_target_rate(&figures->all);
    for (size_t i = 0; i < figures->ops.count; i++)
        set_target_rate(&ops[i].figures);
}

static void check_reading(struct result *result, const struct reader_findings *findings)
{
    uint64_t malformed = findings->tally.omitted[OMITTED_MALFORMED];
    if (*findings->failure.text)
        result_warn(result, "replay_incomplete",
                    "Only the first %" PRIu64 " line%s of the log could be read: %s.",
                    findings->tally.lines, plural(findings->tally.lines), findings->failure.text);
    if (malformed > 0)
        result_warn(result, "replay_malformed",
                    "The log has %" PRIu64 " malformed line%s. The first is %s.", malformed,
                    plural(malformed), findings->first_malformed.text);
}

static void check_order(struct result *result, const struct log_tally *tally)
{
    uint64_t omitted = tally->omitted[OMITTED_OUT_OF_ORDER];
    if (omitted > 0)
        result_warn(result, "replay_order",
                    "The log goes back in time, which left out %" PRIu64
                    " line%s. Join files from the oldest to the newest, and merge those of several "
                    "servers by time.",
                    omitted, plural(omitted));
    if (tally->delayed > 0)
        result_warn(result, "replay_order",
                    "The log has %" PRIu64 " request%s too far from their place to keep their "
                    "start times. They were sent more than a second late, on the log's clock.",
                    tally->delayed, plural(tally->delayed));
}

static void check_statuses(struct result *result)
{
    uint64_t worse = 0;
    for (size_t i = 0; i < result->replay->groups.count; i++) {
        const struct status_pairs *pairs = &result->replay->groups.items[i].pairs;
        for (const struct status_pair *pair = pairs->items; pair < pairs->items + pairs->count;
             pair++)
            if (pair->logged && pair->replayed >= LEAST_FAILING_STATUS &&
                pair->replayed / 100 > pair->logged / 100)
                worse += pair->count;
    }
    if (worse > 0)
        result_warn(result, "replay_statuses",
                    "%" PRIu64 " request%s got a worse class of status than in the log.", worse,
                    plural(worse));
}

void replay_conclude(struct result *result, const struct replay *replay)
{
    const struct reader_findings *findings = log_reader_findings(replay->reader);
    uint64_t unsafe = findings->tally.omitted[OMITTED_METHOD];
    result->replay->tally = findings->tally;
    if (unsafe > 0 && !replay->methods_are_chosen)
        result_warn(result, "replay_methods",
                    "Only GET and HEAD were sent, which left out %" PRIu64
                    " request%s. --replay-methods chooses the methods.",
                    unsafe, plural(unsafe));
    check_reading(result, findings);
    check_order(result, &findings->tally);
    check_statuses(result);
}
