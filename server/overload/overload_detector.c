#include "server/overload/overload_detector.h"

#include <math.h>

enum { WINDOW_OUTCOMES = 8, RISING_WINDOWS = 4 };

#define SHORTEST_WINDOW 0.025
#define RISING_TIME 0.3
#define JITTER 0.002
#define GROWTH 1.05

/* A queue at the upstream delays every request, the quickest too. Slow requests do not. */
static bool has_standing_queue(const struct overload_detector *detector)
{
    return detector->answered == 0 || detector->quickest > 1.5 * detector->baseline_mean + JITTER;
}

static void update_baseline(struct overload_detector *detector, double mean, unsigned in_flight)
{
    /* It follows a rise slowly, or a queue that builds up slowly would become the norm. */
    double weight = detector->baseline_mean == 0                       ? 1
                    : detector->quickest < detector->baseline_quickest ? 0.5
                                                                       : 0.1;
    detector->baseline_mean += weight * (mean - detector->baseline_mean);
    detector->baseline_quickest += weight * (detector->quickest - detector->baseline_quickest);
    detector->baseline_in_flight = in_flight;
}

static bool evaluate_window(struct overload_detector *detector, double length, unsigned in_flight)
{
    detector->throughput = fmax(detector->answered / length, 0.8 * detector->throughput);
    bool losing =
        detector->abandoned >= WINDOW_OUTCOMES / 2 && detector->abandoned * 10 > detector->answered;
    if (losing && (detector->answered == 0 || detector->baseline_mean > 0) &&
        has_standing_queue(detector))
        return true;

    double mean = detector->answer_time / detector->answered;
    bool rose = detector->baseline_mean > 0 &&
                detector->quickest > GROWTH * detector->last_quickest &&
                in_flight > GROWTH * detector->last_in_flight;
    detector->rising = rose ? detector->rising + 1 : 0;
    detector->rising_for = rose ? detector->rising_for + length : 0;
    if (!rose)
        update_baseline(detector, mean, in_flight);
    detector->last_quickest = detector->quickest;

    detector->last_in_flight = in_flight;
    return detector->rising >= RISING_WINDOWS && detector->rising_for >= RISING_TIME &&
           in_flight >= 2 * detector->baseline_in_flight + WINDOW_OUTCOMES &&
           has_standing_queue(detector);
}

bool overload_detector_observe(struct overload_detector *detector, double now, double latency,
                               bool answered, unsigned in_flight)
{
    /* A client that gives up before an answer could have come says nothing of the upstream. */
    if (!answered && latency < detector->baseline_mean)
        return false;
    if (detector->answered + detector->abandoned == 0)
        detector->began = detector->began ? fmax(detector->began, now - latency) : now;
    if (answered) {
        detector->quickest = detector->answered++ ? fmin(detector->quickest, latency) : latency;
        detector->answer_time += latency;
    } else {
        detector->abandoned++;
    }

    /* A slow rise shows above the noise only between longer windows. */
    double length = now - detector->began;
    double wanted = detector->baseline_mean ? detector->baseline_mean * (1 + 0.5 * detector->rising)
                                            : detector->quickest;
    if (detector->answered + detector->abandoned < WINDOW_OUTCOMES ||
        length < fmax(SHORTEST_WINDOW, wanted))
        return false;
    bool overloaded = evaluate_window(detector, length, in_flight);
    detector->began = now;
    detector->answered = detector->abandoned = 0;
    detector->answer_time = 0;
    return overloaded;
}
