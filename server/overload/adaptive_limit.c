/* Keeping account of requests, and reading cohorts. */
#include "server/overload/adaptive_limit.h"

#include "server/overload/adaptive_limit_search.h"

#include <math.h>

/* A cohort takes members until its mean is this exact, within bounds on its time. */
#define WANTED_ERROR 0.04
#define SHORTEST_COHORT 0.04
#define LONGEST_COHORT 0.4

#define STRAGGLER_WAIT 0.25

#define REOPEN_AFTER 10.0

static struct reading read_cohort(struct adaptive_limit *limiter, double now)
{
    const struct cohort *cohort = &limiter->cohort;
    double time = fmax(1e-9, cohort->time + cohort->pending * now - cohort->pending_starts);
    if (cohort->answered > 1) {
        double mean = cohort->answer_time / cohort->answered;
        double deviation = sqrt(fmax(0, cohort->answer_squares / cohort->answered - mean * mean));
        /* A small cohort easily misses the rare slow request, so a fall counts for less than a
         * rise. */
        double change = deviation / fmax(mean, 1e-9) - limiter->variation;
        double doubt = change > 0 ? 4 : 8 + 64 * limiter->variation * limiter->variation;
        /* A queue at the upstream spreads the times too, but only a little. */
        bool is_own = limiter->stage == ADAPTIVE_LOW || mean < 1.1 * limiter->service ||
                      deviation > 0.7 * mean;
        if (is_own && cohort->abandoned * 4 < cohort->answered)
            limiter->variation += change * cohort->answered / (cohort->answered + doubt);
    }
    double answers =
        fmax(cohort->answered + (cohort_is_collapsing(cohort) ? 0 : cohort->pending), 0.5);
    return (struct reading){
        .load = cohort->in_flight / cohort->admitted,
        .service = time / (cohort->answered + cohort->abandoned + cohort->pending),
        .latency = time / answers,
        .error = limiter->variation / sqrt(cohort->admitted),
    };
}

static bool is_large_enough(const struct adaptive_limit *limiter, double now)
{
    const struct cohort *cohort = &limiter->cohort;
    /* A large step needs little precision to show its effect. */
    double step = limiter->stage == ADAPTIVE_REST ? 0 : fabs(log(cohort->load / limiter->capacity));
    double age = now - cohort->began,
           wanted = pow(limiter->variation / fmax(WANTED_ERROR, step / 7), 2);
    if (age > fmax(LONGEST_COHORT, 3 * limiter->service))
        return true;
    return cohort->admitted >= fmax(cohort->load, wanted) && age >= SHORTEST_COHORT;
}

/* A few requests may take for ever, as long polls do. They count with the time that they have had.
 */
static bool has_waited_enough(const struct adaptive_limit *limiter, double now)
{
    const struct cohort *cohort = &limiter->cohort;
    double waited = now - cohort->closed;
    if (cohort->pending == 0)
        return true;
    return cohort->answered > 0 &&
           waited > STRAGGLER_WAIT + 4 * cohort->answer_time / cohort->answered;
}

static void advance(struct adaptive_limit *limiter, double now)
{
    struct cohort *cohort = &limiter->cohort;
    if (now - limiter->pressed_at > REOPEN_AFTER + 10 * limiter->service) {
        *limiter = (struct adaptive_limit){.cohort.id = cohort->id + 1};
        return;
    }
    if (cohort->admitted > 0 && !cohort->closed && is_large_enough(limiter, now))
        cohort->closed = now;
    bool is_hopeless = cohort_is_collapsing(cohort) && cohort->abandoned >= 3 + cohort->load / 4;
    if (!is_hopeless && (!cohort->closed || !has_waited_enough(limiter, now)))
        return;
    if (cohort->answered + cohort->abandoned == 0)
        search_try_load(limiter, limiter->stage, cohort->load);
    else
        search_take_reading(limiter, read_cohort(limiter, now), now);
}

static void fade_ghosts(struct adaptive_limit *limiter, double now)
{
    if (limiter->ghosts > 0)
        limiter->ghosts =
            limiter->ghosts < 0.1
                ? 0
                : limiter->ghosts * exp(fmin(0, limiter->ghosts_at - now) / limiter->service);
    limiter->ghosts_at = now;
}

unsigned adaptive_limit_limit(struct adaptive_limit *limiter, double now)
{
    if (limiter->stage != ADAPTIVE_OPEN)
        advance(limiter, now);
    if (limiter->stage == ADAPTIVE_OPEN)
        return NO_LIMIT;
    fade_ghosts(limiter, now);
    return (unsigned)fmax(1, search_load(limiter, now) - round(limiter->ghosts));
}

static void learn_patience(struct adaptive_limit *limiter, double patience)
{
    limiter->patience += (patience - limiter->patience) * (limiter->patience == 0 ? 1 : 0.05);
}

uint32_t adaptive_limit_admit(struct adaptive_limit *limiter, double now, unsigned in_flight,
                              double patience)
{
    struct cohort *cohort = &limiter->cohort;
    if (patience > limiter->service)
        learn_patience(limiter, patience);
    if (limiter->stage == ADAPTIVE_OPEN || cohort->closed ||
        in_flight + round(limiter->ghosts) < ceil(cohort->load * 15.0 / 16))
        return 0;
    if (cohort->admitted++ == 0)
        cohort->began = now;
    cohort->pending++;
    cohort->in_flight += in_flight;
    cohort->pending_starts += now;
    return cohort->id;
}

static void record(struct adaptive_limit *limiter, double began, double latency,
                   enum outcome_kind outcome)
{
    struct cohort *cohort = &limiter->cohort;
    cohort->pending--;
    cohort->pending_starts -= began;
    if (outcome == OUTCOME_IGNORED)
        return;
    cohort->time += latency;
    cohort->abandoned += outcome == OUTCOME_ABANDONED;
    if (outcome == OUTCOME_ANSWERED) {
        cohort->answered++;
        cohort->answer_time += latency;
        cohort->answer_squares += latency * latency;
    }
}

void adaptive_limit_finish(struct adaptive_limit *limiter, double now, uint32_t mark, double began,
                           enum outcome_kind outcome, unsigned in_flight)
{
    double latency = fmax(0, now - began);
    if (limiter->stage == ADAPTIVE_OPEN) {
        if (outcome != OUTCOME_IGNORED &&
            overload_detector_observe(&limiter->overload_detector, now, latency,
                                      outcome == OUTCOME_ANSWERED, in_flight))
            search_begin(limiter, now, latency);
        return;
    }
    if (outcome == OUTCOME_ABANDONED && latency < 0.9 * limiter->service) {
        outcome = OUTCOME_IGNORED;
    } else if (outcome == OUTCOME_ABANDONED) {
        fade_ghosts(limiter, now);
        limiter->ghosts++;
        learn_patience(limiter, latency);
    }
    if (mark == limiter->cohort.id)
        record(limiter, began, latency, outcome);
}

void adaptive_limit_note_pressure(struct adaptive_limit *limiter, double now)
{
    limiter->pressed_at = now;
}
