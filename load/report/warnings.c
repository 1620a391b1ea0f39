#include "load/report/warnings.h"

#include "config/value/units.h"
#include "load/data/table.h"
#include "load/report/summary_tables.h"
#include "load/template/rows.h"
#include "load/util/printable.h"

#include <inttypes.h>

/* Lateness below this is the jitter of any busy machine. */
#define TOLERATED_LAG_NS (50 * MILLISECOND)

static bool users_lacked_rows(const struct symbol_table *symbols)
{
    for (size_t i = 0; symbols && i < symbols->tables.count; i++)
        if (symbols->tables.items[i].per == ROW_PER_USER &&
            symbols->tables.items[i].supply->exhausted_in)
            return true;
    return false;
}

static const char *remedy(const struct result *result, const struct phase_result *phase)
{
    if (users_lacked_rows(result->workload->symbols))
        return "All users were busy, and no unique row was left for another: add rows to the data";
    if (phase->elastic && result->replay)
        return "All the connections that weft opens unasked were busy: lower --speed, or give -c";
    if (phase->elastic)
        return "All the connections that weft opens unasked, 10,000 or as many as its limit on "
               "descriptors (ulimit -n) allows, were busy: lower -R, raise that limit, or give -c";
    return result->is_multiplexed
               ? "All streams were busy: raise --streams or -c, or leave both out"
               : "All connections were busy: raise -c, or leave it out";
}

/* This goes by when ops were due, which holds whatever the ramp, throttle, think time or stop. */
static bool fell_behind(const struct period_stats *op, const struct phase_result *phase)
{
    const struct op_stats *stats = &op->stats, *all = &phase->all.stats;
    uint64_t end_ns = MAX(op->start_ns + op->planned_ns, stats->last_due_ns);
    if (clock_between(end_ns, stats->last_sent_ns) > MAX(TOLERATED_LAG_NS, op->planned_ns / 100))
        return true;
    /* A stop may leave a few ops unsent that had only just come due. */
    bool was_late =
        phase->ran_short || stats->response.max_ns > TOLERATED_LAG_NS || !op_stats_sent(all);
    return was_late && stats->unsent - op_stats_never_due(stats) > op_stats_total(stats) / 100;
}

/* Each op is looked at alone, since the later ops of a flow are on time however late it began. */
static bool missed_rate(const struct phase_result *phase)
{
    for (size_t i = 0; i < phase->ops.count; i++)
        if (!phase->ops.items[i].op->daemon_limit &&
            fell_behind(&phase->ops.items[i].figures, phase))
            return true;
    return false;
}

static void check_pacing(struct result *result, const struct phase_result *phase)
{
    const struct period_stats *all = &phase->all;
    uint64_t wait_ns = histogram_percentile(&all->stats.wait, 99);
    const char *advice =
        phase->ran_short ? ""
        : result->replay ? " weft itself or the log was late: give weft more CPU, or lower --speed."
                         : " weft itself was late: give it more CPU, or lower -R.";
    struct problem where = {""};
    if (result->phases.count > 1)
        problem_set(&where, 0, " in phase %.64s", phase->name);

    if (missed_rate(phase))
        result_warn(result, "rate_missed",
                    "The rate was missed%s: %.1f ops/s were sent, of the %s asked for.%s",
                    where.text, period_stats_sent_rate(all),
                    target_rate_format(all->target_rate).text, advice);
    else if (wait_ns > TOLERATED_WAIT_NS)
        result_warn(result, "sends_late",
                    "1%% of the ops%s were sent %s late or more, which their response time "
                    "includes.%s",
                    where.text, duration_format(wait_ns).text, advice);
    else
        return;
    if (phase->ran_short)
        result_warn(result, "too_few_connections", "%s.", remedy(result, phase));
}

/* Daemons are meant to be cut off. */
static void check_ending(struct result *result)
{
    uint64_t cut_off = 0;
    for (size_t i = 0; i < result->phases.count; i++) {
        const struct phase_result *phase = &result->phases.items[i];
        for (size_t j = 0; j < phase->ops.count; j++)
            if (!phase->ops.items[j].op->daemon_limit)
                cut_off += phase->ops.items[j].figures.stats.cut_off;
    }
    if (cut_off > 0)
        result_warn(result, "cut_off",
                    "The run ended with %" PRIu64 " in flight. They count at their age, so the "
                    "true response times are longer.",
                    cut_off);
}

static void check_events(struct result *result)
{
    uint64_t count = result->all.stats.eventless_streams;
    if (count > 0)
        result_warn(result, "no_events",
                    "%" PRIu64 " of the streams ended with no event to time, and first_event "
                    "leaves those out. --trace 1 shows what a stream holds.",
                    count);
}

static void check_unsent_steps(struct result *result)
{
    uint64_t count = op_stats_never_due(&result->all.stats);
    if (count > 0)
        result_warn(result, "unsent",
                    "%" PRIu64 " step%s of stanzas that had begun went unsent, because %s.", count,
                    plural(count),
                    result->outcome == OUTCOME_INTERRUPTED
                        ? "the run was interrupted"
                        : "the phase ended first. Give a grace that is longer than a whole stanza "
                          "with its delays");
}

static void check_resends(struct result *result)
{
    uint64_t count = result->all.stats.resent;
    if (count > 0)
        result_warn(result, "resent",
                    "The server dropped or turned away %" PRIu64
                    " request%s, which weft sent again. "
                    "These are not counted as errors; the threshold 'resent == 0' fails on them.",
                    count, plural(count));
}

/* An `if` is meant to skip its op at times, but hardly always. */
static uint64_t unwanted_skips(const struct op_stats *stats)
{
    return stats->skipped -
           (stats->skipped_by_if < op_stats_total(stats) ? stats->skipped_by_if : 0);
}

static void check_skips(struct result *result)
{
    const struct per_op_stats *worst = NULL;
    uint64_t most = 0;
    for (size_t i = 0; i < result->phases.count; i++) {
        const struct phase_result *phase = &result->phases.items[i];
        for (size_t j = 0; j < phase->ops.count; j++) {
            uint64_t count = unwanted_skips(&phase->ops.items[j].figures.stats);
            worst = count > most ? &phase->ops.items[j] : worst;
            most = MAX(most, count);
        }
    }
    if (!worst)
        return;
    const struct op_stats *stats = &worst->figures.stats;
    const struct op_example *reason = &stats->skip_reasons.items[0];
    for (size_t i = 1; i < stats->skip_reasons.count; i++)
        if (stats->skip_reasons.items[i].count > reason->count)
            reason = &stats->skip_reasons.items[i];
    result_warn(result, "skipped",
                "Not all of the workload was sent. The op %.64s was skipped %" PRIu64 " of %" PRIu64
                " time%s: %s.",
                worst->name, stats->skipped, op_stats_total(stats), plural(op_stats_total(stats)),
                reason->detail);
}

static bool reads_table(const struct op *op, size_t table_index)
{
    const struct symbol_use *use = op->tables;
    while (use && use->index != table_index)
        use = use->next;
    return use;
}

static void check_rows(struct result *result, const struct per_op_stats *op)
{
    const struct symbol_table *symbols = result->workload->symbols;
    uint64_t last_stanza = op->figures.stats.last_stanza;
    for (size_t i = 0; symbols && i < symbols->tables.count; i++) {
        const struct op_table *data = &symbols->tables.items[i];
        size_t rows = data->table->row_count;
        bool follows_stanzas = data->per == ROW_PER_STANZA && data->order == ROWS_SEQUENTIAL;
        if (follows_stanzas && last_stanza >= rows && reads_table(op->op, i))
            result_warn(result, "data_wrapped",
                        "The data %.64s has %zu row%s, and the op %.64s needed %" PRIu64
                        ", so rows were used again. That may flatter a cache, or repeat what "
                        "should be unique.",
                        data->name, rows, plural(rows), op->name, last_stanza + 1);
    }
}

static void check_supply(struct result *result, const struct op_table *data)
{
    size_t rows = data->table->row_count;
    const char *exhausted_in = data->supply->exhausted_in;
    uint64_t users = data->supply->most_users_wrapped;
    if (exhausted_in)
        result_warn(result, "data_exhausted",
                    "The data %.64s has %zu unique row%s, and %s ran out in the phase %.64s. %s",
                    data->name, rows, plural(rows),
                    result->workload->shard_count > 1 ? "this shard's share" : "they", exhausted_in,
                    data->per == ROW_PER_USER
                        ? "Only the users who got a row ran."
                        : "That phase ended early, as did any later one that needed a row.");
    if (users)
        result_warn(result, "data_wrapped",
                    "The data %.64s has %zu row%s for %" PRIu64
                    " users, so some users shared a row.",
                    data->name, rows, plural(rows), users);
}

static void check_data(struct result *result)
{
    const struct symbol_table *symbols = result->workload->symbols;
    for (size_t i = 0; symbols && i < symbols->tables.count; i++)
        check_supply(result, &symbols->tables.items[i]);
    for (size_t i = 0; i < result->phases.count; i++)
        for (size_t j = 0; j < result->phases.items[i].ops.count; j++)
            check_rows(result, &result->phases.items[i].ops.items[j]);
}

static void check_measures_of(struct result *result, const struct per_op_stats *op)
{
    for (size_t i = 0; op->figures.stats.ok > 0 && i < op->op->measures.count; i++)
        if (!measures_find(&result->all.stats.measures, op->op->measures.items[i]))
            result_warn(result, "measure_missing",
                        "The measure %.64s has no values: no response to the op %.64s had a number "
                        "there.",
                        op->op->measures.items[i], op->op->name);
}

static void check_measures(struct result *result)
{
    for (size_t i = 0; i < result->phases.count; i++)
        for (size_t j = 0; j < result->phases.items[i].ops.count; j++)
            check_measures_of(result, &result->phases.items[i].ops.items[j]);
}

static void check_resources(struct result *result)
{
    static const enum error_kind own_causes[] = {ERROR_KIND_DESCRIPTORS, ERROR_KIND_PORTS,
                                                 ERROR_KIND_MEMORY};
    for (size_t i = 0; i < COUNT_OF(own_causes); i++) {
        const struct error_kind_info *info = error_kind_info(own_causes[i]);
        if (result->all.stats.causes[own_causes[i]].count > 0)
            result_warn(result, info->class_name, "%s, so not all failures are the server's.",
                        info->meaning);
    }
    if (result->busiest_cpu > SATURATED_CPU && period_stats_duration(&result->all) >= SECOND)
        result_warn(result, "cpu_saturated",
                    "A worker used %.0f%% of a CPU, so weft may be the limit, not the server.",
                    100 * result->busiest_cpu);
    if (result->generator_limited)
        result_warn(result, "generator_limited",
                    "The search reached weft's own limit, so the server may take more. Give weft "
                    "more workers, connections or machines.");
}

static void check_streams(struct result *result)
{
    const struct op_stats *stats = &result->all.stats;
    if (stats->allowed_streams > 0 && stats->allowed_streams < result->depth)
        result_warn(result, "streams_limited",
                    "The server allows %u of the %u streams asked for on a connection. %" PRIu64
                    " of the ops waited for one, which their service time includes. Lower "
                    "--streams, and raise -c.",
                    stats->allowed_streams, result->depth, stats->held);
}

void warnings_add(struct result *result)
{
    for (size_t i = 0; i < result->phases.count; i++)
        if (result->phases.items[i].all.target_rate > 0)
            check_pacing(result, &result->phases.items[i]);
    check_ending(result);
    check_unsent_steps(result);
    check_skips(result);
    check_resends(result);
    check_data(result);
    check_measures(result);
    check_events(result);
    check_streams(result);
    check_resources(result);
    if (result->started_late_ns > 0)
        result_warn(result, "started_late",
                    "The run began %s after --start-at, so it was out of step with any other "
                    "shards.",
                    duration_format(result->started_late_ns).text);
}
