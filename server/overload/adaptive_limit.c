/* Counts requests into probe windows, and measures each window. */
#include "server/overload/adaptive_limit.h"

#include "server/overload/adaptive_limit_search.h"

#include <math.h>

/* A window takes requests until its mean is this exact, within bounds on its time. */
#define WANTED_ERROR 0.04
#define SHORTEST_WINDOW 0.04
#define LONGEST_WINDOW 0.4

/* Fewer requests can all miss the slow kind, and make uneven work look steady. */
#define FEWEST_SAMPLES 40

#define STRAGGLER_WAIT 0.25

#define REOPEN_AFTER 10.0

static void update_variation(struct adaptive_limit *adaptive)
{
    const struct probe_window *window = &adaptive->window;
    if (window->answered < 2 || window->abandoned * 4 >= window->answered)
        return;
    double mean = window->answer_time / window->answered;
    double variance = fmax(0, window->answer_squares / window->answered - mean * mean);
    double change = sqrt(variance) / fmax(mean, 1e-9) - adaptive->variation;
    /* A queue at the upstream hides a wide spread, and adds a narrow one of its own. */
    bool has_queue = adaptive->stage != ADAPTIVE_LOW && mean > 1.1 * adaptive->service;
    if (has_queue && (change < 0 || variance < 0.5 * mean * mean))
        return;
    /* A small window easily misses the rare slow request, so a fall counts for less than a rise. */
    double damping = change > 0 ? 4 : 32 + 64 * adaptive->variation * adaptive->variation;
    adaptive->variation += change * window->answered / (window->answered + damping);
}

static struct probe_result measure_window(const struct probe_window *window, double now)
{
    double time = fmax(1e-9, window->time + window->pending * now - window->pending_starts);
    double answers =
        fmax(window->answered + (probe_window_is_collapsing(window) ? 0 : window->pending), 0.5);
    return (struct probe_result){
        .load = window->in_flight / window->admitted,
        .service = time / (window->answered + window->abandoned + window->pending),
        .latency = time / answers,
        .samples = window->admitted,
    };
}

static bool is_large_enough(const struct adaptive_limit *adaptive, double now)
{
    const struct probe_window *window = &adaptive->window;
    /* A large step needs little precision to show its effect. */
    double step =
        adaptive->stage == ADAPTIVE_REST ? 0 : fabs(log(window->load / adaptive->capacity));
    double age = now - window->began,
           wanted = pow(adaptive->variation / fmax(WANTED_ERROR, step / 7), 2);
    if (age > fmax(LONGEST_WINDOW, 3 * adaptive->service))
        return true;
    if (age < LONGEST_WINDOW)
        wanted = fmax(wanted, FEWEST_SAMPLES);
    return window->admitted >= fmax(window->load, wanted) && age >= SHORTEST_WINDOW;
}

/* A few requests may take for ever, as long polls do. They count with the time that they have had.
 */
static bool has_waited_enough(const struct adaptive_limit *adaptive, double now)
{
    const struct probe_window *window = &adaptive->window;
    double waited = now - window->closed;
    if (window->pending == 0)
        return true;
    return window->answered > 0 &&
           waited > STRAGGLER_WAIT + 4 * window->answer_time / window->answered;
}

static void advance(struct adaptive_limit *adaptive, double now)
{
    struct probe_window *window = &adaptive->window;
    if (now - adaptive->pressed_at > REOPEN_AFTER + 10 * adaptive->service) {
        *adaptive = (struct adaptive_limit){.window.id = window->id + 1};
        return;
    }
    if (window->admitted > 0 && !window->closed && is_large_enough(adaptive, now))
        window->closed = now;
    bool is_hopeless =
        probe_window_is_collapsing(window) && window->abandoned >= 3 + window->load / 4;
    if (!is_hopeless && (!window->closed || !has_waited_enough(adaptive, now)))
        return;
    update_variation(adaptive);
    if (window->answered + window->abandoned == 0)
        search_try_load(adaptive, adaptive->stage, window->load);
    else
        search_take_result(adaptive, measure_window(window, now), now);
}

static void decay_abandoned(struct adaptive_limit *adaptive, double now)
{
    if (adaptive->abandoned_in_flight > 0)
        adaptive->abandoned_in_flight =
            adaptive->abandoned_in_flight < 0.1
                ? 0
                : adaptive->abandoned_in_flight *
                      exp(fmin(0, adaptive->abandoned_decayed_at - now) / adaptive->service);
    adaptive->abandoned_decayed_at = now;
}

unsigned adaptive_limit_current(struct adaptive_limit *adaptive, double now)
{
    if (adaptive->stage != ADAPTIVE_OPEN)
        advance(adaptive, now);
    if (adaptive->stage == ADAPTIVE_OPEN)
        return NO_LIMIT;
    decay_abandoned(adaptive, now);
    return (unsigned)fmax(1, search_load(adaptive, now) - round(adaptive->abandoned_in_flight));
}

static void update_time_budget(struct adaptive_limit *adaptive, double time_budget)
{
    adaptive->time_budget +=
        (time_budget - adaptive->time_budget) * (adaptive->time_budget == 0 ? 1 : 0.05);
}

uint32_t adaptive_limit_admit(struct adaptive_limit *adaptive, double now, unsigned in_flight,
                              double time_budget)
{
    struct probe_window *window = &adaptive->window;
    if (time_budget > adaptive->service)
        update_time_budget(adaptive, time_budget);
    if (adaptive->stage == ADAPTIVE_OPEN || window->closed ||
        in_flight + round(adaptive->abandoned_in_flight) < ceil(window->load * 15.0 / 16))
        return 0;
    if (window->admitted++ == 0)
        window->began = now;
    window->pending++;
    window->in_flight += in_flight;
    window->pending_starts += now;
    return window->id;
}

static void record(struct adaptive_limit *adaptive, double began, double latency,
                   enum outcome_kind outcome)
{
    struct probe_window *window = &adaptive->window;
    window->pending--;
    window->pending_starts -= began;
    if (outcome == OUTCOME_IGNORED)
        return;
    window->time += latency;
    window->abandoned += outcome == OUTCOME_ABANDONED;
    if (outcome == OUTCOME_ANSWERED) {
        window->answered++;
        window->answer_time += latency;
        window->answer_squares += latency * latency;
    }
}

void adaptive_limit_finish(struct adaptive_limit *adaptive, double now, uint32_t window_id,
                           double began, enum outcome_kind outcome, unsigned in_flight)
{
    double latency = fmax(0, now - began);
    if (adaptive->stage == ADAPTIVE_OPEN) {
        if (outcome != OUTCOME_IGNORED &&
            overload_detector_observe(&adaptive->detector, now, latency,
                                      outcome == OUTCOME_ANSWERED, in_flight))
            search_begin(adaptive, now, latency);
        return;
    }
    if (outcome == OUTCOME_ABANDONED && latency < 0.9 * adaptive->service) {
        outcome = OUTCOME_IGNORED;
    } else if (outcome == OUTCOME_ABANDONED) {
        decay_abandoned(adaptive, now);
        adaptive->abandoned_in_flight++;
        update_time_budget(adaptive, latency);
    }
    if (window_id == adaptive->window.id)
        record(adaptive, began, latency, outcome);
}

void adaptive_limit_note_pressure(struct adaptive_limit *adaptive, double now)
{
    adaptive->pressed_at = now;
}
