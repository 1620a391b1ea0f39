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
static double slack(const struct adaptive_limit *adaptive)
{
    if (adaptive->time_budget == 0)
        return INFINITY;
    return fmax(0, adaptive->time_budget / adaptive->service - 1 - 1.5 * adaptive->variation);
}

/* A short queue at the upstream keeps it busy, and forgives a low estimate. */
static double headroom(const struct adaptive_limit *adaptive)
{
    return fmin(fmin(0.2 + 0.3 * adaptive->variation, 1), fmax(0, slack(adaptive) - 0.4) / 3);
}

static unsigned resting_load(const struct adaptive_limit *adaptive)
{
    return (unsigned)fmax(1, floor(adaptive->capacity * (1 + headroom(adaptive)) + 0.4));
}

void search_try_load(struct adaptive_limit *adaptive, int stage, double load)
{
    adaptive->stage = stage;
    adaptive->window = (struct probe_window){
        .id = adaptive->window.id + 1, .load = (unsigned)clamp(load, 1, 4 * LARGEST_CAPACITY)};
}

/* Each further experiment in one direction goes twice as far. */
static void probe_low(struct adaptive_limit *adaptive)
{
    double step = fmax(adaptive->step_down, fmin(0.15 * adaptive->variation, 0.2));
    adaptive->step_down = fmin(2 * step, LARGE_STEP_DOWN);
    search_try_load(adaptive, ADAPTIVE_LOW,
                    fmin(round(adaptive->capacity * (1 - step)), round(adaptive->capacity) - 1));
}

static void probe_high(struct adaptive_limit *adaptive)
{
    /* Overshooting costs answers where there is little slack. */
    double step = fmax(fmin(adaptive->step_up, 0.25 + slack(adaptive)), 1.5 * headroom(adaptive));
    adaptive->step_up = fmin(2 * step, LARGE_STEP_UP);
    double load = fmax(round(adaptive->capacity * (1 + step)), round(adaptive->capacity) + 1);
    /* A backlog makes even a good load fail, and drives the search far down. What was answered
     * before it, or else that load, shows the way back. */
    double hint =
        fmax(0.8 * adaptive->detector.throughput * adaptive->service, adaptive->collapsed_load);
    search_try_load(adaptive, ADAPTIVE_HIGH, clamp(hint, load, 16 * load));
    adaptive->detector.throughput = adaptive->collapsed_load = 0;
}

/* Experiments cost a little, so they grow rarer while they keep finding the same. */
static void end_search(struct adaptive_limit *adaptive, double now, double error)
{
    bool same = fabs(log(adaptive->capacity / adaptive->settled_capacity)) < SMALL_STEP + 2 * error;
    if (same)
        adaptive->capacity = (adaptive->capacity + adaptive->settled_capacity) / 2;
    adaptive->settled_capacity = adaptive->capacity;
    adaptive->confirmations = same ? adaptive->confirmations + 1 : 0;

    double experiment = now - adaptive->window.began;
    adaptive->rest_ends = now + fmin(experiment * (1 + 6 * adaptive->confirmations),
                                     fmax(LONGEST_REST, 7 * experiment));
    adaptive->step_down = adaptive->step_up = SMALL_STEP;
    search_try_load(adaptive, ADAPTIVE_REST, resting_load(adaptive));
}

/* Something has changed by an unknown amount. */
static void start_over(struct adaptive_limit *adaptive, double load)
{
    adaptive->capacity = load;
    adaptive->result_count = 0;
    adaptive->step_down = LARGE_STEP_DOWN;
    adaptive->step_up = 3 * SMALL_STEP;
}

static void add_result(struct adaptive_limit *adaptive, struct probe_result result)
{
    memmove(adaptive->results + 1, adaptive->results, sizeof adaptive->results - sizeof result);
    adaptive->results[0] = result;
    adaptive->result_count += adaptive->result_count < ADAPTIVE_RESULTS_KEPT;
}

static double throughput(const struct probe_result *result)
{
    return result->load / result->latency;
}

/* A load that lost answers shows only that it was too high, and not by how much. */
static bool is_lossy(const struct probe_result *result, double variation)
{
    return result->latency > result->service * (1.15 + 0.3 * variation);
}

static bool is_as_quick(const struct probe_result *result, const struct probe_result *quickest,
                        double margin)
{
    return log(result->latency / quickest->latency) <=
           margin + 2 * hypot(result->error, quickest->error);
}

/* The capacity is the best throughput times the least latency. That latency is known to be the
 * least once a load below the capacity has shown it, and the throughput to be the best once a load
 * above has not beaten it. Until then, the search goes on. */
static void search(struct adaptive_limit *adaptive, double now)
{
    const struct probe_result *results = adaptive->results, *quickest = results, *best = results;
    for (unsigned i = 1; i < adaptive->result_count; i++) {
        if (results[i].latency * exp(results[i].error) < quickest->latency * exp(quickest->error))
            quickest = &results[i];
        if (throughput(&results[i]) > throughput(best))
            best = &results[i];
    }
    /* The least of several noisy results is too low, so those like it are averaged. */
    double weights = 0, latency = 0, service = 0;
    for (unsigned i = 0; i < adaptive->result_count; i++) {
        if (is_as_quick(&results[i], quickest, 0)) {
            double weight = 1 / (results[i].error * results[i].error + 1e-4);
            weights += weight;
            latency += weight * results[i].latency;
            service += weight * results[i].service;
        }
    }
    double capacity = clamp(throughput(best) * latency / weights, 1, LARGEST_CAPACITY);
    double error = 1 / sqrt(weights);
    adaptive->capacity = capacity;
    adaptive->service = service / weights;

    bool saw_below = capacity < 1.5, saw_above = false;
    for (unsigned i = 0; i < adaptive->result_count; i++) {
        saw_below |= is_as_quick(&results[i], quickest, MARGIN) &&
                     results[i].load < capacity - fmin(MARGIN * capacity, 0.5 + capacity / 32);
        bool is_vague =
            is_lossy(&results[i], adaptive->variation) && results[i].load > 1.25 * capacity + 1;
        saw_above |=
            !is_vague &&
            results[i].load > capacity * (1 + MARGIN + 1.5 * hypot(error, results[i].error));
    }
    if (is_lossy(results, adaptive->variation))
        adaptive->step_up = SMALL_STEP;
    /* With one result, a higher load tells as much as a lower one, and costs no throughput. */
    if (!saw_below && (adaptive->result_count > 1 || is_lossy(results, adaptive->variation)))
        probe_low(adaptive);
    else if (!saw_above)
        probe_high(adaptive);
    else
        end_search(adaptive, now, error);
}

/* How far a result is from what the estimate foretold, in units of what chance explains. */
static double surprise(const struct adaptive_limit *adaptive, struct probe_result result)
{
    double expected = adaptive->service * fmax(1, result.load / adaptive->capacity);
    double change = log(result.service / expected);
    return change / ((change > 0 ? 0.25 : 0.1) + 3 * result.error);
}

void search_take_result(struct adaptive_limit *adaptive, struct probe_result result, double now)
{
    const struct probe_window *window = &adaptive->window;
    bool collapsed = probe_window_is_collapsing(window);
    bool pressed = now - adaptive->pressed_at < PRESSURE_LASTS + adaptive->service;
    bool slower = adaptive->result_count > 0 && surprise(adaptive, result) > 1;

    if (adaptive->stage == ADAPTIVE_REST && !pressed && !collapsed) {
        /* The limit is not what holds requests back, so it must not come to. */
        adaptive->rest_ends = now;
        search_try_load(adaptive, ADAPTIVE_REST,
                        fmin(ceil(window->load * (1 + SMALL_STEP)), 4 * ceil(adaptive->capacity)));
    } else if (adaptive->stage != ADAPTIVE_HIGH && collapsed) {
        adaptive->service = fmax(adaptive->service, 0.8 * result.service);
        adaptive->collapsed_load = adaptive->stage == ADAPTIVE_LOW ? window->load : 0;
        start_over(adaptive, fmin(window->load, adaptive->capacity));
        probe_low(adaptive);
    } else if (slower && adaptive->stage == ADAPTIVE_LOW) {
        start_over(adaptive, result.load);
        add_result(adaptive, result);
        search(adaptive, now);
    } else if (slower && !collapsed) {
        /* This result may be from both sides of the change. */
        start_over(adaptive, fmin(result.load, adaptive->capacity));
        probe_low(adaptive);
    } else if (adaptive->stage == ADAPTIVE_REST && now < adaptive->rest_ends &&
               surprise(adaptive, result) > -1 && !is_lossy(&result, adaptive->variation)) {
        search_try_load(adaptive, ADAPTIVE_REST, resting_load(adaptive));
    } else {
        if (adaptive->stage == ADAPTIVE_REST)
            adaptive->result_count = 0;
        add_result(adaptive, result);
        /* One result gives no new estimate, so the old one says where to look. */
        if (adaptive->stage == ADAPTIVE_REST)
            probe_low(adaptive);
        else
            search(adaptive, now);
    }
}

void search_begin(struct adaptive_limit *adaptive, double now, double latency)
{
    const struct overload_detector *detector = &adaptive->detector;
    adaptive->service = detector->baseline_mean > 0 ? detector->baseline_mean : fmax(latency, 1e-6);
    adaptive->settled_capacity =
        clamp(detector->throughput * detector->baseline_mean, 1, LARGEST_CAPACITY);
    adaptive->variation = detector->baseline_mean > 0
                              ? fmin(1, 1 - detector->baseline_quickest / detector->baseline_mean)
                              : 0;
    adaptive->pressed_at = now;
    start_over(adaptive, adaptive->settled_capacity);
    probe_low(adaptive);
}

unsigned search_load(const struct adaptive_limit *adaptive, double now)
{
    unsigned load = adaptive->window.load;
    /* With no slack, each moment of too high a load costs answers. */
    double tail = adaptive->stage == ADAPTIVE_HIGH && slack(adaptive) < 1 ? 0 : adaptive->service;
    if (adaptive->stage != ADAPTIVE_REST && adaptive->window.closed &&
        now > adaptive->window.closed + tail && !probe_window_is_collapsing(&adaptive->window))
        load = adaptive->step_down < LARGE_STEP_DOWN || adaptive->stage == ADAPTIVE_HIGH
                   ? resting_load(adaptive)
                   : load;
    return load;
}
