#include "load/warnings.h"

#include "base/clock.h"
#include "config/units.h"

#include <inttypes.h>

/* Lateness below these is the jitter of any busy machine. */
#define TOLERATED_LAG_NS (50 * MILLISECOND)
#define TOLERATED_WAIT_NS (10 * MILLISECOND)

#define SATURATED_CPU 0.9

static struct problem *warn(struct result *result, const char *code)
{
    struct warning *warning = &result->warnings[result->warning_count++];
    warning->code = code;
    return &warning->problem;
}

static const char *why_late(const struct result *result, const struct phase_result *phase)
{
    if (!phase->ran_short)
        return "weft itself was late: give it more CPU, or lower -R";
    if (!phase->elastic && result->is_h2)
        return "All streams were busy: raise --streams or -c, or leave both out";
    if (!phase->elastic)
        return "All connections were busy: raise -c, or leave it out";
    return "All the connections that weft opens unasked were busy: lower -R, or give -c";
}

static bool missed_rate(const struct figures *figures)
{
    const struct tally *tally = &figures->tally;
    uint64_t end_ns = MAX(figures->start_ns + figures->planned_ns, tally->last_due_ns);
    uint64_t lag_ns = clock_between(end_ns, tally->last_sent_ns);
    return tally->unsent > tally_total(tally) / 100 ||
           lag_ns > MAX(TOLERATED_LAG_NS, figures->planned_ns / 100);
}

static void check_pacing(struct result *result, const struct phase_result *phase)
{
    const struct figures *all = &phase->all;
    uint64_t wait_ns = histogram_percentile(&all->tally.wait, 99);
    if (missed_rate(all))
        problem_set(warn(result, "rate_missed"), 0,
                    "The rate was missed: %.1f ops/s were sent, of the %.10g asked for. %s.",
                    figures_sent_rate(all), all->target_rate, why_late(result, phase));
    else if (wait_ns > TOLERATED_WAIT_NS)
        problem_set(warn(result, "sends_late"), 0,
                    "1%% of the ops were sent %s late or more, which their response time "
                    "includes. %s.",
                    duration_format(wait_ns).text, why_late(result, phase));
}

static void check_resources(struct result *result)
{
    static const enum cause own_causes[] = {CAUSE_DESCRIPTORS, CAUSE_PORTS, CAUSE_MEMORY};
    for (size_t i = 0; i < COUNT_OF(own_causes); i++) {
        const struct cause_info *info = cause_info(own_causes[i]);
        if (result->all.tally.causes[own_causes[i]].count > 0)
            problem_set(warn(result, info->class_name), 0,
                        "%s, so not all failures are the server's.", info->meaning);
    }
    if (result->busiest_cpu > SATURATED_CPU && figures_duration(&result->all) >= SECOND)
        problem_set(warn(result, "cpu_saturated"), 0,
                    "A worker used %.0f%% of a CPU, so weft may be the limit, not the server.",
                    100 * result->busiest_cpu);
}

static void check_streams(struct result *result)
{
    const struct tally *tally = &result->all.tally;
    if (tally->allowed_streams > 0 && tally->allowed_streams < result->depth)
        problem_set(warn(result, "streams_limited"), 0,
                    "The server allows %u of the %u streams asked for on a connection. %" PRIu64
                    " of the ops waited for one, which their service time includes. Lower "
                    "--streams, and raise -c.",
                    tally->allowed_streams, result->depth, tally->held);
}

void warnings_add(struct result *result)
{
    const struct tally *tally = &result->all.tally;
    for (size_t i = 0; i < result->phases.count && result->warning_count == 0; i++)
        if (result->phases.items[i].all.target_rate > 0)
            check_pacing(result, &result->phases.items[i]);
    if (tally->cut_off > 0)
        problem_set(warn(result, "cut_off"), 0,
                    "The run ended with %" PRIu64 " in flight. They count at their age, so the "
                    "true response times are longer.",
                    tally->cut_off);
    check_streams(result);
    check_resources(result);
}
