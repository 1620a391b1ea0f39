#include "server/overload/adaptive_limit_search.h"

#include <math.h>
#include <string.h>

#define LARGEST_CAPACITY 1e6

/* The smallest and the largest experiments, as shares of the capacity. */
#define SMALL_STEP 0.1
#define LARGE_STEP_DOWN 0.5
#define LARGE_STEP_UP 1.0
#define MARGIN 0.04

#define LONGEST_REST 2.0
#define PRESSURE_LASTS 0.25

static double clamp(double value, double least, double most)
{
    return fmin(fmax(value, least), most);
}

/* How much longer than `service` a request can take, as a share of that. */
static double slack(const struct adaptive_limit *limiter)
{
    if (limiter->patience == 0)
        return INFINITY;
    return fmax(0, limiter->patience / limiter->service - 1 - 1.5 * limiter->variation);
}

/* A short queue at the upstream keeps it busy, and forgives a low estimate. */
static double headroom(const struct adaptive_limit *limiter)
{
    return fmin(fmin(0.2 + 0.3 * limiter->variation, 1), fmax(0, slack(limiter) - 0.4) / 3);
}

static unsigned resting_load(const struct adaptive_limit *limiter)
{
    return (unsigned)fmax(1, floor(limiter->capacity * (1 + headroom(limiter)) + 0.4));
}

void search_try_load(struct adaptive_limit *limiter, int stage, double load)
{
    limiter->stage = stage;
    limiter->cohort = (struct cohort){.id = limiter->cohort.id + 1,
                                      .load = (unsigned)clamp(load, 1, 4 * LARGEST_CAPACITY)};
}

/* Each further experiment in one direction goes twice as far. */
static void probe_low(struct adaptive_limit *limiter)
{
    double step = fmax(limiter->step_down, fmin(0.15 * limiter->variation, 0.2));
    limiter->step_down = fmin(2 * step, LARGE_STEP_DOWN);
    search_try_load(limiter, ADAPTIVE_LOW,
                    fmin(round(limiter->capacity * (1 - step)), round(limiter->capacity) - 1));
}

static void probe_high(struct adaptive_limit *limiter)
{
    /* Overshooting costs answers where there is little slack. */
    double step = fmax(fmin(limiter->step_up, 0.25 + slack(limiter)), 1.5 * headroom(limiter));
    limiter->step_up = fmin(2 * step, LARGE_STEP_UP);
    double load = fmax(round(limiter->capacity * (1 + step)), round(limiter->capacity) + 1);
    /* A backlog makes even a good load fail, and drives the search far down. What was answered
     * before it, or else that load, shows the way back. */
    double hint = fmax(0.8 * limiter->overload_detector.throughput * limiter->service,
                       limiter->collapsed_load);
    search_try_load(limiter, ADAPTIVE_HIGH, clamp(hint, load, 16 * load));
    limiter->overload_detector.throughput = limiter->collapsed_load = 0;
}

/* Experiments cost a little, so they grow rarer while they keep finding the same. */
static void end_search(struct adaptive_limit *limiter, double now, double error)
{
    bool same = fabs(log(limiter->capacity / limiter->settled_capacity)) < SMALL_STEP + 2 * error;
    if (same)
        limiter->capacity = (limiter->capacity + limiter->settled_capacity) / 2;
    limiter->settled_capacity = limiter->capacity;
    limiter->confirmations = same ? limiter->confirmations + 1 : 0;

    double experiment = now - limiter->cohort.began;
    limiter->rest_ends = now + fmin(experiment * (1 + 6 * limiter->confirmations),
                                    fmax(LONGEST_REST, 7 * experiment));
    limiter->step_down = limiter->step_up = SMALL_STEP;
    search_try_load(limiter, ADAPTIVE_REST, resting_load(limiter));
}

/* Something has changed by an unknown amount. */
static void start_over(struct adaptive_limit *limiter, double load)
{
    limiter->capacity = load;
    limiter->reading_count = 0;
    limiter->step_down = LARGE_STEP_DOWN;
    limiter->step_up = 3 * SMALL_STEP;
}

static void add_reading(struct adaptive_limit *limiter, struct reading reading)
{
    memmove(limiter->readings + 1, limiter->readings, sizeof limiter->readings - sizeof reading);
    limiter->readings[0] = reading;
    limiter->reading_count += limiter->reading_count < ADAPTIVE_READINGS;
}

static double throughput(const struct reading *reading)
{
    return reading->load / reading->latency;
}

/* A load that lost answers shows only that it was too high, and not by how much. */
static bool is_lossy(const struct reading *reading, double variation)
{
    return reading->latency > reading->service * (1.15 + 0.3 * variation);
}

static bool is_as_quick(const struct reading *reading, const struct reading *quickest,
                        double margin)
{
    return log(reading->latency / quickest->latency) <=
           margin + 2 * hypot(reading->error, quickest->error);
}

/* The capacity is the best throughput times the least latency. That latency is known to be the
 * least once a load below the capacity has shown it, and the throughput to be the best once a load
 * above has not beaten it. Until then, the search goes on. */
static void search(struct adaptive_limit *limiter, double now)
{
    const struct reading *readings = limiter->readings, *quickest = readings, *best = readings;
    for (unsigned i = 1; i < limiter->reading_count; i++) {
        if (readings[i].latency * exp(readings[i].error) < quickest->latency * exp(quickest->error))
            quickest = &readings[i];
        if (throughput(&readings[i]) > throughput(best))
            best = &readings[i];
    }
    /* The least of several noisy readings is too low, so those like it are averaged. */
    double weights = 0, latency = 0, service = 0;
    for (unsigned i = 0; i < limiter->reading_count; i++) {
        if (is_as_quick(&readings[i], quickest, 0)) {
            double weight = 1 / (readings[i].error * readings[i].error + 1e-4);
            weights += weight;
            latency += weight * readings[i].latency;
            service += weight * readings[i].service;
        }
    }
    double capacity = clamp(throughput(best) * latency / weights, 1, LARGEST_CAPACITY);
    double error = 1 / sqrt(weights);
    limiter->capacity = capacity;
    limiter->service = service / weights;

    bool saw_below = capacity < 1.5, saw_above = false;
    for (unsigned i = 0; i < limiter->reading_count; i++) {
        saw_below |= is_as_quick(&readings[i], quickest, MARGIN) &&
                     readings[i].load < capacity - fmin(MARGIN * capacity, 0.5 + capacity / 32);
        bool is_vague =
            is_lossy(&readings[i], limiter->variation) && readings[i].load > 1.25 * capacity + 1;
        saw_above |=
            !is_vague &&
            readings[i].load > capacity * (1 + MARGIN + 1.5 * hypot(error, readings[i].error));
    }
    if (is_lossy(readings, limiter->variation))
        limiter->step_up = SMALL_STEP;
    /* With one reading, a higher load tells as much as a lower one, and costs no throughput. */
    if (!saw_below && (limiter->reading_count > 1 || is_lossy(readings, limiter->variation)))
        probe_low(limiter);
    else if (!saw_above)
        probe_high(limiter);
    else
        end_search(limiter, now, error);
}

/* How far a reading is from what the estimate foretold, in units of what chance explains. */
static double surprise(const struct adaptive_limit *limiter, struct reading reading)
{
    double expected = limiter->service * fmax(1, reading.load / limiter->capacity);
    double change = log(reading.service / expected);
    return change / ((change > 0 ? 0.25 : 0.1) + 3 * reading.error);
}

void search_take_reading(struct adaptive_limit *limiter, struct reading reading, double now)
{
    const struct cohort *cohort = &limiter->cohort;
    bool collapsed = cohort_is_collapsing(cohort);
    bool pressed = now - limiter->pressed_at < PRESSURE_LASTS + limiter->service;
    bool slower = limiter->reading_count > 0 && surprise(limiter, reading) > 1;

    if (limiter->stage == ADAPTIVE_REST && !pressed && !collapsed) {
        /* The limit is not what holds requests back, so it must not come to. */
        limiter->rest_ends = now;
        search_try_load(limiter, ADAPTIVE_REST,
                        fmin(ceil(cohort->load * (1 + SMALL_STEP)), 4 * ceil(limiter->capacity)));
    } else if (limiter->stage != ADAPTIVE_HIGH && collapsed) {
        limiter->service = fmax(limiter->service, 0.8 * reading.service);
        limiter->collapsed_load = limiter->stage == ADAPTIVE_LOW ? cohort->load : 0;
        start_over(limiter, fmin(cohort->load, limiter->capacity));
        probe_low(limiter);
    } else if (slower && limiter->stage == ADAPTIVE_LOW) {
        start_over(limiter, reading.load);
        add_reading(limiter, reading);
        search(limiter, now);
    } else if (slower && !collapsed) {
        /* This reading may be from both sides of the change. */
        start_over(limiter, fmin(reading.load, limiter->capacity));
        probe_low(limiter);
    } else if (limiter->stage == ADAPTIVE_REST && now < limiter->rest_ends &&
               surprise(limiter, reading) > -1 && !is_lossy(&reading, limiter->variation)) {
        search_try_load(limiter, ADAPTIVE_REST, resting_load(limiter));
    } else {
        if (limiter->stage == ADAPTIVE_REST)
            limiter->reading_count = 0;
        add_reading(limiter, reading);
        /* One reading gives no new estimate, so the old one says where to look. */
        if (limiter->stage == ADAPTIVE_REST)
            probe_low(limiter);
        else
            search(limiter, now);
    }
}

void search_begin(struct adaptive_limit *limiter, double now, double latency)
{
    const struct overload_detector *overload_detector = &limiter->overload_detector;
    limiter->service =
        overload_detector->calm_mean > 0 ? overload_detector->calm_mean : fmax(latency, 1e-6);
    limiter->settled_capacity =
        clamp(overload_detector->throughput * overload_detector->calm_mean, 1, LARGEST_CAPACITY);
    limiter->variation =
        overload_detector->calm_mean > 0
            ? fmin(1, 1 - overload_detector->calm_quickest / overload_detector->calm_mean)
            : 0;
    limiter->pressed_at = now;
    start_over(limiter, limiter->settled_capacity);
    probe_low(limiter);
}

unsigned search_load(const struct adaptive_limit *limiter, double now)
{
    unsigned load = limiter->cohort.load;
    /* With no slack, each moment of too high a load costs answers. */
    double tail = limiter->stage == ADAPTIVE_HIGH && slack(limiter) < 1 ? 0 : limiter->service;
    if (limiter->stage != ADAPTIVE_REST && limiter->cohort.closed &&
        now > limiter->cohort.closed + tail && !cohort_is_collapsing(&limiter->cohort))
        load = limiter->step_down < LARGE_STEP_DOWN || limiter->stage == ADAPTIVE_HIGH
                   ? resting_load(limiter)
                   : load;
    return load;
}
