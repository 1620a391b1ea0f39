#include "server/overload/overload_detector.h"

#include <math.h>

enum { WINDOW_OUTCOMES = 8, RISING_WINDOWS = 4 };

#define SHORTEST_WINDOW 0.025
#define RISING_TIME 0.3
#define JITTER 0.002
#define GROWTH 1.05

/* A queue at the upstream delays every request, the quickest too. Slow requests do not. */
static bool has_standing_queue(const struct overload_detector *overload_detector)
{
    return overload_detector->answered == 0 ||
           overload_detector->quickest > 1.5 * overload_detector->calm_mean + JITTER;
}

static void remember_calm(struct overload_detector *overload_detector, double mean,
                          unsigned in_flight)
{
    /* It follows a rise slowly, or a queue that builds up slowly would become the norm. */
    double weight = overload_detector->calm_mean == 0                                ? 1
                    : overload_detector->quickest < overload_detector->calm_quickest ? 0.5
                                                                                     : 0.1;
    overload_detector->calm_mean += weight * (mean - overload_detector->calm_mean);
    overload_detector->calm_quickest +=
        weight * (overload_detector->quickest - overload_detector->calm_quickest);
    overload_detector->calm_in_flight = in_flight;
}

static bool judge_window(struct overload_detector *overload_detector, double length,
                         unsigned in_flight)
{
    overload_detector->throughput =
        fmax(overload_detector->answered / length, 0.8 * overload_detector->throughput);
    bool losing = overload_detector->abandoned >= WINDOW_OUTCOMES / 2 &&
                  overload_detector->abandoned * 10 > overload_detector->answered;
    if (losing && (overload_detector->answered == 0 || overload_detector->calm_mean > 0) &&
        has_standing_queue(overload_detector))
        return true;

    double mean = overload_detector->answer_time / overload_detector->answered;
    bool rose = overload_detector->calm_mean > 0 &&
                overload_detector->quickest > GROWTH * overload_detector->last_quickest &&
                in_flight > GROWTH * overload_detector->last_in_flight;
    overload_detector->rising = rose ? overload_detector->rising + 1 : 0;
    overload_detector->rising_for = rose ? overload_detector->rising_for + length : 0;
    if (!rose)
        remember_calm(overload_detector, mean, in_flight);
    overload_detector->last_quickest = overload_detector->quickest;

    overload_detector->last_in_flight = in_flight;
    return overload_detector->rising >= RISING_WINDOWS &&
           overload_detector->rising_for >= RISING_TIME &&
           in_flight >= 2 * overload_detector->calm_in_flight + WINDOW_OUTCOMES &&
           has_standing_queue(overload_detector);
}

bool overload_detector_observe(struct overload_detector *overload_detector, double now,
                               double latency, bool answered, unsigned in_flight)
{
    /* A client that gives up before an answer could have come says nothing of the upstream. */
    if (!answered && latency < overload_detector->calm_mean)
        return false;
    if (overload_detector->answered + overload_detector->abandoned == 0)
        overload_detector->began =
            overload_detector->began ? fmax(overload_detector->began, now - latency) : now;
    if (answered) {
        overload_detector->quickest =
            overload_detector->answered++ ? fmin(overload_detector->quickest, latency) : latency;
        overload_detector->answer_time += latency;
    } else {
        overload_detector->abandoned++;
    }

    double length = now - overload_detector->began;
    if (overload_detector->answered + overload_detector->abandoned < WINDOW_OUTCOMES ||
        length < fmax(SHORTEST_WINDOW, overload_detector->calm_mean ? overload_detector->calm_mean
                                                                    : overload_detector->quickest))
        return false;
    bool overloaded = judge_window(overload_detector, length, in_flight);
    overload_detector->began = now;
    overload_detector->answered = overload_detector->abandoned = 0;
    overload_detector->answer_time = 0;
    return overloaded;
}
