/* A low probe measures the latency, a high probe looks for more throughput, and a rest follows.
 * Either probe is repeated, further out, for as long as it moves the estimate its way. */
#include "server/overload/adaptive_limit_search.h"

#include <math.h>

#define LARGEST_CAPACITY 1e6

/* How far probes are from the capacity, as shares of it. */
#define SMALL_STEP 0.1
#define MEDIUM_STEP 0.25
#define LARGE_STEP 0.5
#define LARGEST_STEP_UP 1.0

/* A smaller change means nothing, however exactly it is measured. */
#define MARGIN 0.04

/* A mean forgets old samples once it is this exact. */
#define POOLED_ERROR 0.06

/* The share of the throughput that low probes may cost. */
#define PROBING_COST 0.008

#define PRESSURE_LASTS 0.25

static double clamp(double value, double least, double most)
{
    return fmin(fmax(value, least), most);
}

/* Requests lost for each answer even without a queue, as when some always take too long. */
static double usual_loss(const struct adaptive_limit *adaptive)
{
    if (adaptive->latency.samples == 0)
        return 0;
    return fmax(0, adaptive->latency.value / adaptive->service - 1);
}

/* The relative standard error of a mean. */
static double error_of(const struct adaptive_limit *adaptive, double samples)
{
    return sqrt((pow(adaptive->variation, 2) + 2 * usual_loss(adaptive)) / fmax(samples, 1));
}

/* How far `value` is above `mean`, in units of `margin` plus what chance explains. */
static double surprise(const struct adaptive_limit *adaptive, struct pooled_mean mean, double value,
                       double samples, double margin)
{
    double error = hypot(error_of(adaptive, mean.samples), error_of(adaptive, samples));
    return log(value / mean.value) / (margin + 2.5 * error);
}

static void pool(const struct adaptive_limit *adaptive, struct pooled_mean *mean, double value,
                 double samples)
{
    mean->samples = fmin(mean->samples, pow(error_of(adaptive, 1) / POOLED_ERROR, 2)) + samples;
    mean->value += (value - mean->value) * samples / mean->samples;
}

/* How much longer than `service` a request can take, as a share of that. */
static double slack(const struct adaptive_limit *adaptive)
{
    if (adaptive->time_budget == 0)
        return INFINITY;
    return fmax(0, adaptive->time_budget / adaptive->service - 1 - 1.5 * adaptive->variation);
}

/* Too low a limit costs throughput, and too high a one only latency until time runs out. So the
 * limit errs upwards, and the more so the less exact the estimate is. */
static double headroom(const struct adaptive_limit *adaptive)
{
    double wanted =
        0.2 + 0.6 * adaptive->variation + 2 * error_of(adaptive, adaptive->latency.samples);
    return fmin(fmin(wanted, 2), fmax(0, slack(adaptive) - 0.4) / 3);
}

/* With little headroom, the capacity must be right to the request. With more, finding that out
 * would cost an upstream of few slots too much. */
static bool must_be_exact(const struct adaptive_limit *adaptive)
{
    return headroom(adaptive) < 0.6;
}

static double resting_load(const struct adaptive_limit *adaptive)
{
    return fmax(1, round(adaptive->capacity * (1 + headroom(adaptive))));
}

/* A load that lost more answers than usual shows only that it was too high, and not by how much. */
static bool is_lossy(const struct adaptive_limit *adaptive, struct probe_result result)
{
    double tolerated = 1.15 + 0.3 * adaptive->variation + 3 * usual_loss(adaptive);
    if (adaptive->stage != ADAPTIVE_LOW)
        tolerated += error_of(adaptive, result.samples);
    return result.latency > result.service * tolerated;
}

void search_try_load(struct adaptive_limit *adaptive, int stage, double load)
{
    adaptive->stage = stage;
    adaptive->window = (struct probe_window){
        .id = adaptive->window.id + 1, .load = (unsigned)clamp(load, 1, 4 * LARGEST_CAPACITY)};
}

static void probe_low(struct adaptive_limit *adaptive, double step)
{
    adaptive->step = step;
    search_try_load(adaptive, ADAPTIVE_LOW,
                    fmin(round(adaptive->capacity * (1 - step)),
                         round(adaptive->capacity) - must_be_exact(adaptive)));
}

static void probe_high(struct adaptive_limit *adaptive, double step)
{
    adaptive->step = fmin(step, LARGEST_STEP_UP);
    /* Overshooting costs answers where there is little slack. */
    double gain = 1 + fmax(fmin(adaptive->step, 0.25 + slack(adaptive) + adaptive->variation),
                           headroom(adaptive));
    double load = fmax(round(adaptive->capacity * gain), round(adaptive->capacity) + 1);
    /* A backlog makes even a good load fail, and drives the probes far down. What was answered
     * before it, or else that load, shows the way back. */
    double hint =
        fmax(0.8 * adaptive->detector.throughput * adaptive->service, adaptive->collapsed_load);
    search_try_load(adaptive, ADAPTIVE_HIGH, clamp(hint, load, 16 * load));
    adaptive->detector.throughput = adaptive->collapsed_load = 0;
}

static void rest(struct adaptive_limit *adaptive, double now)
{
    if (adaptive->stage == ADAPTIVE_HIGH)
        adaptive->rest_ends = now + adaptive->rest_length;
    /* The latency is known to have no queue in it only if it was measured below the capacity. */
    double below = adaptive->capacity * (1 - MARGIN) + (must_be_exact(adaptive) ? 0 : 0.5);
    if (adaptive->latency_load >= fmax(1.5, below))
        probe_low(adaptive, 2 * SMALL_STEP);
    else if (2 * error_of(adaptive, adaptive->latency.samples) > headroom(adaptive) + SMALL_STEP)
        probe_low(adaptive, 0); /* the headroom does not cover the error yet */
    else if (now >= adaptive->rest_ends)
        probe_low(adaptive, SMALL_STEP);
    else
        search_try_load(adaptive, ADAPTIVE_REST, resting_load(adaptive));
}

/* Something has changed by an unknown amount, and the capacity is at most `load`. */
static void start_over(struct adaptive_limit *adaptive, double load)
{
    adaptive->capacity = load;
    adaptive->latency.samples = adaptive->interval.samples = 0;
    probe_low(adaptive, LARGE_STEP);
}

static void update_capacity(struct adaptive_limit *adaptive)
{
    adaptive->capacity =
        clamp(adaptive->latency.value / adaptive->interval.value, 1, LARGEST_CAPACITY);
}

static double latency_surprise(const struct adaptive_limit *adaptive, struct probe_result result)
{
    if (adaptive->latency.samples == 0)
        return INFINITY;
    return surprise(adaptive, adaptive->latency, result.latency, result.samples, MARGIN);
}

/* A surprise replaces what was known. */
static void take_latency(struct adaptive_limit *adaptive, struct probe_result result)
{
    if (fabs(latency_surprise(adaptive, result)) > 1)
        adaptive->latency.samples = 0;
    pool(adaptive, &adaptive->latency, result.latency, result.samples);
    adaptive->service +=
        (result.service - adaptive->service) * result.samples / adaptive->latency.samples;
    adaptive->latency_load = result.load;
}

/* A probe that was still above the capacity finds a lower latency than the one before, and so
 * lowers the estimate. The probes go on down until the latency stays the same. */
static void take_low_result(struct adaptive_limit *adaptive, struct probe_result result, double now)
{
    double change = latency_surprise(adaptive, result), interval = result.latency / result.load;
    take_latency(adaptive, result);
    if (change > 1)
        adaptive->interval = (struct pooled_mean){.value = interval};
    else if (interval < adaptive->interval.value)
        pool(adaptive, &adaptive->interval, interval, result.samples);
    update_capacity(adaptive);

    double shortfall = clamp(1 - result.load / adaptive->capacity, SMALL_STEP, LARGE_STEP);
    adaptive->rest_length = (now - adaptive->window.began) * shortfall / PROBING_COST;
    if (adaptive->window.load > 1 && change < -1)
        probe_low(adaptive, fmin(2 * adaptive->step, MEDIUM_STEP));
    else
        probe_high(adaptive, change > 1 ? LARGE_STEP
                                        : fmax(SMALL_STEP, 2 * error_of(adaptive, result.samples)));
}

/* A load that was still below the capacity finds a higher throughput than the one before, and so
 * raises the estimate. The probes go on up until a queue shows in the latency. */
static void take_high_result(struct adaptive_limit *adaptive, struct probe_result result,
                             double now)
{
    struct pooled_mean *known = &adaptive->interval;
    bool is_probe = adaptive->stage == ADAPTIVE_HIGH;
    bool has_queue = result.latency > adaptive->latency.value *
                                          (1 + MARGIN + 1.5 * error_of(adaptive, result.samples));
    double interval = result.latency / result.load;
    if (is_lossy(adaptive, result) ||
        (has_queue && surprise(adaptive, *known, interval, result.samples, 5 * MARGIN) > 1)) {
        start_over(adaptive, fmin(result.load, adaptive->capacity));
        return;
    }
    if (latency_surprise(adaptive, result) < -1)
        take_latency(adaptive, result);

    bool is_higher = interval < known->value;
    bool has_grown = surprise(adaptive, *known, interval, result.samples, MARGIN) < -1;
    if (has_grown || (is_higher && !has_queue))
        known->samples = 0;
    /* Answers that a probe lost by going too high do not lower the estimate. */
    if (is_probe && !is_higher)
        interval = fmax(result.service / result.load, known->value);
    if (is_higher || has_queue)
        pool(adaptive, known, interval, result.samples);
    update_capacity(adaptive);

    if (!has_queue && (is_probe || has_grown))
        probe_high(adaptive, 2 * (is_probe ? adaptive->step : SMALL_STEP));
    else
        rest(adaptive, now);
}

/* Whether the window's requests may have waited behind work that was abandoned before it. */
static bool was_disturbed(const struct adaptive_limit *adaptive, struct probe_result result)
{
    return is_lossy(adaptive, result) ? adaptive->stage == ADAPTIVE_LOW
                                      : result.load < 0.85 * adaptive->window.load;
}

void search_take_result(struct adaptive_limit *adaptive, struct probe_result result, double now)
{
    const struct probe_window *window = &adaptive->window;
    bool collapsed = probe_window_is_collapsing(window);
    bool pressed = now - adaptive->pressed_at < PRESSURE_LASTS + adaptive->service;

    if (adaptive->stage == ADAPTIVE_REST && !pressed && !collapsed) {
        /* The limit is not what holds requests back, so it must not come to. */
        search_try_load(adaptive, ADAPTIVE_REST,
                        fmin(ceil(window->load * (1 + SMALL_STEP)), 4 * ceil(adaptive->capacity)));
    } else if (adaptive->stage != ADAPTIVE_HIGH && collapsed) {
        adaptive->service = fmax(adaptive->service, 0.8 * result.service);
        adaptive->collapsed_load = adaptive->stage == ADAPTIVE_LOW ? window->load : 0;
        start_over(adaptive, fmin(window->load, adaptive->capacity));
    } else if (!window->is_repeat && was_disturbed(adaptive, result)) {
        search_try_load(adaptive, adaptive->stage, window->load);
        adaptive->window.is_repeat = true;
    } else if (adaptive->stage == ADAPTIVE_LOW) {
        take_low_result(adaptive, result, now);
    } else if (adaptive->stage == ADAPTIVE_REST || !is_lossy(adaptive, result)) {
        take_high_result(adaptive, result, now);
    } else if (adaptive->step > SMALL_STEP && window->load > 1.25 * adaptive->capacity + 1) {
        probe_high(adaptive, SMALL_STEP);
    } else {
        rest(adaptive, now);
    }
}

void search_begin(struct adaptive_limit *adaptive, double now, double latency)
{
    const struct overload_detector *detector = &adaptive->detector;
    adaptive->service = detector->baseline_mean > 0 ? detector->baseline_mean : fmax(latency, 1e-6);
    adaptive->variation = detector->baseline_mean > 0
                              ? fmin(1, 1 - detector->baseline_quickest / detector->baseline_mean)
                              : 0;
    adaptive->pressed_at = now;
    start_over(adaptive,
               clamp(detector->throughput * detector->baseline_mean, 1, LARGEST_CAPACITY));
}

unsigned search_load(const struct adaptive_limit *adaptive, double now)
{
    const struct probe_window *window = &adaptive->window;
    /* With no slack, each moment of too high a load costs answers. */
    double tail = adaptive->stage == ADAPTIVE_HIGH && slack(adaptive) < 1 ? 0 : adaptive->service;
    bool is_over =
        window->closed && now > window->closed + tail && !probe_window_is_collapsing(window);
    bool can_rest = adaptive->stage == ADAPTIVE_HIGH ||
                    (adaptive->stage == ADAPTIVE_LOW && adaptive->latency.samples > 0);
    return is_over && can_rest ? (unsigned)resting_load(adaptive) : window->load;
}
