#include "server/overload/overload_detector.h"

#include <math.h>

enum { WINDOW_OUTCOMES = 8, RISING_WINDOWS = 4 };

#define SHORTEST_WINDOW 0.025
#define RISING_TIME 0.3
#define JITTER 0.002
#define GROWTH 1.05

/* A queue at the upstream delays every request, the quickest too. Slow requests do not. */
static bool has_standing_queue(const struct onset *onset)
{
    return onset->answered == 0 || onset->quickest > 1.5 * onset->calm_mean + JITTER;
}

static void remember_calm(struct onset *onset, double mean, unsigned in_flight)
{
    /* It follows a rise slowly, or a queue that builds up slowly would become the norm. */
    double weight = onset->calm_mean == 0 ? 1 : onset->quickest < onset->calm_quickest ? 0.5 : 0.1;
    onset->calm_mean += weight * (mean - onset->calm_mean);
    onset->calm_quickest += weight * (onset->quickest - onset->calm_quickest);
    onset->calm_in_flight = in_flight;
}

static bool judge_window(struct onset *onset, double length, unsigned in_flight)
{
    onset->throughput = fmax(onset->answered / length, 0.8 * onset->throughput);
    bool losing =
        onset->abandoned >= WINDOW_OUTCOMES / 2 && onset->abandoned * 10 > onset->answered;
    if (losing && (onset->answered == 0 || onset->calm_mean > 0) && has_standing_queue(onset))
        return true;

    double mean = onset->answer_time / onset->answered;
    bool rose = onset->calm_mean > 0 && onset->quickest > GROWTH * onset->last_quickest &&
                in_flight > GROWTH * onset->last_in_flight;
    onset->rising = rose ? onset->rising + 1 : 0;
    onset->rising_for = rose ? onset->rising_for + length : 0;
    if (!rose)
        remember_calm(onset, mean, in_flight);
    onset->last_quickest = onset->quickest;

    onset->last_in_flight = in_flight;
    return onset->rising >= RISING_WINDOWS && onset->rising_for >= RISING_TIME &&
           in_flight >= 2 * onset->calm_in_flight + WINDOW_OUTCOMES && has_standing_queue(onset);
}

bool onset_note(struct onset *onset, double now, double latency, bool answered, unsigned in_flight)
{
    /* A client that gives up before an answer could have come says nothing of the upstream. */
    if (!answered && latency < onset->calm_mean)
        return false;
    if (onset->answered + onset->abandoned == 0)
        onset->began = onset->began ? fmax(onset->began, now - latency) : now;
    if (answered) {
        onset->quickest = onset->answered++ ? fmin(onset->quickest, latency) : latency;
        onset->answer_time += latency;
    } else {
        onset->abandoned++;
    }

    double length = now - onset->began;
    if (onset->answered + onset->abandoned < WINDOW_OUTCOMES ||
        length < fmax(SHORTEST_WINDOW, onset->calm_mean ? onset->calm_mean : onset->quickest))
        return false;
    bool overloaded = judge_window(onset, length, in_flight);
    onset->began = now;
    onset->answered = onset->abandoned = 0;
    onset->answer_time = 0;
    return overloaded;
}
