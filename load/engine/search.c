#include "load/engine/search.h"

#include "base/log.h"
#include "load/engine/phase_execute.h"
#include "load/report/live.h"
#include "load/report/warnings.h"
#include "load/result/threshold.h"

#include <math.h>

#define PRECISION 1.04
#define LOWEST_RATE 1.0

enum { TRIAL_LIMIT = 60 };

/* The ops that each quarter of a trial needs for a trend. With many ops, each judged alone, some
 * would rise by chance on fewer. */
enum { LEAST_FOR_ALL = 2, LEAST_FOR_AN_OP = 10 };

enum purpose { TO_NARROW, TO_CONFIRM, TO_CONCLUDE /* whether or not the rate is met */ };

struct search {
    struct phase_runner *runner;
    struct phase phase;
    double good, bad;         /* the nearest rates on either side, or 0 */
    uint64_t best_service_ns; /* the least median of the trials that passed */
    bool bad_by_generator;    /* the generator failed that trial, not the server */
};

static bool slowed_down(const struct op_stats *stats, uint64_t duration_ns, unsigned least_count)
{
    return stats->trend && trend_is_rising(stats->trend, duration_ns, least_count);
}

/* By Little's law, a steady server ends the trial with rate times mean latency ops in flight. One
 * that stalls late in the trial has far more. */
static bool left_a_backlog(const struct phase_report *report, double rate)
{
    const struct op_stats *stats = &report->figures.all.stats;
    double in_flight = rate * (double)histogram_mean(&stats->response) / SECOND;
    double allowed =
        1.3 * in_flight + 3 * sqrt(in_flight) + 0.01 * (double)op_stats_total(stats) + 1;
    return (double)(report->overdue + stats->unsent) > allowed;
}

/* A short trial above the capacity can meet a lenient threshold while its backlog is still growing.
 * One op may have a backlog of its own. */
static bool kept_up(const struct phase_report *report, double rate)
{
    const struct phase_result *phase = &report->figures;
    uint64_t duration_ns = phase->all.planned_ns;
    for (size_t i = 0; i < phase->ops.count; i++)
        if (slowed_down(&phase->ops.items[i].figures.stats, duration_ns, LEAST_FOR_AN_OP))
            return false;
    return !slowed_down(&phase->all.stats, duration_ns, LEAST_FOR_ALL) &&
           !left_a_backlog(report, rate) && op_stats_never_due(&phase->all.stats) == 0;
}

/* The ops were late, and not because the server had slowed down. */
static bool generator_is_limit(const struct search *search, const struct phase_report *report)
{
    const struct op_stats *stats = &report->figures.all.stats;
    uint64_t shortages = stats->causes[ERROR_KIND_DESCRIPTORS].count +
                         stats->causes[ERROR_KIND_PORTS].count +
                         stats->causes[ERROR_KIND_MEMORY].count;
    if (report->busiest_cpu > SATURATED_CPU || shortages > 0)
        return true;
    uint64_t wait_ns = histogram_percentile(&stats->wait, 50),
             service_ns = histogram_percentile(&stats->service, 50);
    bool is_as_quick = search->best_service_ns == NEVER ||
                       service_ns < search->best_service_ns * 5 / 4 + MILLISECOND;
    return (wait_ns > TOLERATED_WAIT_NS || wait_ns > service_ns) && is_as_quick;
}

static struct search_trial trial_of(double rate, const struct phase_report *report,
                                    enum purpose purpose)
{
    const struct period_stats *figures = &report->figures.all;
    const struct histogram *response = &figures->stats.response;
    return (struct search_trial){
        .rate = rate,
        .ok_rate = period_stats_ok_rate(figures),
        .error_rate = op_stats_error_rate(&figures->stats),
        .p50_ns = histogram_percentile(response, 50),
        .p90_ns = histogram_percentile(response, 90),
        .p99_ns = histogram_percentile(response, 99),
        .kept_up = kept_up(report, rate),
        .is_confirmation = purpose != TO_NARROW,
    };
}

static bool evaluate(struct search *search, const struct phase_report *report, double rate,
                     enum purpose purpose)
{
    struct load_run *run = search->runner->run;
    const struct workload *workload = run->workload;
    struct search_trial trial = trial_of(rate, report, purpose);
    trial.met =
        trial.kept_up && thresholds_evaluate(workload->thresholds.items, workload->thresholds.count,
                                             &report->figures, 1, NULL);
    result_add_trial(run->result, trial);
    live_erase(run->live);
    log_info("%.4g/s %s", rate, trial.met ? "meets the thresholds" : "is too much");

    if (trial.met) {
        uint64_t service_ns = histogram_percentile(&report->figures.all.stats.service, 50);
        search->best_service_ns = MIN(search->best_service_ns, service_ns);
        search->good = rate;
    } else {
        search->bad = rate;
        search->bad_by_generator =
            generator_is_limit(search, report) ||
            (search->bad_by_generator && report->busiest_cpu > 0.8 * SATURATED_CPU);
    }
    return trial.met;
}

static bool is_only_recorded_phase(const struct workload *workload)
{
    size_t recorded = 0;
    for (size_t i = 0; i < workload->phases.count; i++)
        recorded += workload->phases.items[i].recorded;
    return recorded == 1;
}

/* Returns 1 if the rate was met. Only the trial that ends the search goes into the result. */
static int try_rate(struct search *search, double rate, enum purpose purpose)
{
    struct load_run *run = search->runner->run;
    struct phase phase = search->phase;
    phase.rate = phase.final_rate = rate;
    phase.duration_ns *= purpose == TO_NARROW ? 1 : 2;
    if (is_only_recorded_phase(run->workload))
        run->epoch_ns = 0; /* so the result's time starts with that trial */

    struct phase_report report;
    int result = phase_execute(search->runner, &phase, &report);
    if (result == 0 && !run->halted)
        result = evaluate(search, &report, rate, purpose);
    phase.recorded =
        run->halted || result < 0 || purpose == TO_CONCLUDE || (purpose == TO_CONFIRM && result);
    phase_runner_commit(search->runner, &phase, &report);
    return run->halted && result >= 0 ? -ECANCELED : result;
}

static double next_rate(const struct search *search)
{
    if (search->bad == 0)
        return 2 * search->good;
    return search->good == 0 ? search->bad / 4 : sqrt(search->good * search->bad);
}

static int narrow(struct search *search)
{
    double rate = search->phase.rate;
    for (unsigned trials = 0; trials < TRIAL_LIMIT && rate >= LOWEST_RATE; trials++) {
        TRY(try_rate(search, rate, TO_NARROW));
        if (search->good > 0 && search->bad > 0 && search->bad < search->good * PRECISION)
            break;
        rate = next_rate(search);
    }
    return 0;
}

/* Each rate that is not confirmed doubles the step down, so the search soon ends with one that is.
 * With no good rate, the trial only shows what goes wrong at the lowest. */
static int confirm(struct search *search)
{
    struct result *result = search->runner->run->result;
    double rate = search->good > 0 ? search->good : search->bad, step = PRECISION;
    for (;;) {
        bool is_last = rate / step < LOWEST_RATE || search->good == 0;
        int met = try_rate(search, rate, is_last ? TO_CONCLUDE : TO_CONFIRM);
        TRY(met);
        if (met || is_last) {
            result->max_rate = met ? rate : 0;
            return 0;
        }
        rate /= step;
        step *= step;
    }
}

int search_max_rate(struct phase_runner *runner, const struct phase *phase)
{
    struct search search = {.runner = runner, .phase = *phase, .best_service_ns = NEVER};
    struct result *result = runner->run->result;
    runner->is_searching = result->is_search = true;
    int error = narrow(&search);
    if (error == 0)
        error = confirm(&search);
    if (error == 0 && search.bad_by_generator) {
        result->generator_limited = true;
        result->outcome = OUTCOME_FAILED;
    }
    return error == -ECANCELED ? 0 : error;
}
