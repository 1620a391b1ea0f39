/* Finds how many requests an upstream can work on at once, from the times that it takes to answer.
 * It is pure: it reads no clock, takes no lock and allocates nothing.
 * docs/proxy/overload.md explains it.
 *
 * It sets no limit until the upstream falls behind. Then it runs experiments. Up to its capacity,
 * an upstream's latency does not depend on its load; beyond, latency grows in proportion. So from
 * the latencies at a low and at a high load, capacity = high load * low latency / high latency.
 * Nothing is assumed about what a good latency is. */
#pragma once

#include "server/overload/overload_detector.h"

#include <limits.h>
#include <stdint.h>

#define NO_LIMIT UINT_MAX

enum outcome_kind {
    OUTCOME_ANSWERED,
    OUTCOME_ABANDONED, /* out of time, or its client left */
    OUTCOME_IGNORED,   /* it says nothing about the upstream's load */
};

/* The requests that were admitted during one experiment, at one load. Times are in seconds, here
 * and below. */
struct probe_window {
    uint32_t id;
    unsigned load;
    unsigned admitted, pending, answered, abandoned;
    double began, closed;             /* `closed` is 0 while requests still join */
    double pending_starts, in_flight; /* sums */
    double time, answer_time, answer_squares;
};

/* What a probe window has measured. */
struct probe_result {
    double load;
    double service; /* the mean time at the upstream */
    double latency; /* time at the upstream for each answer, so abandoned work counts against it */
    double error;   /* relative */
};

enum { ADAPTIVE_RESULTS_KEPT = 6 };

/* Zeroes are the initial state. */
struct adaptive_limit {
    enum { ADAPTIVE_OPEN, ADAPTIVE_LOW, ADAPTIVE_HIGH, ADAPTIVE_REST } stage;
    struct overload_detector detector;
    struct probe_window window;
    struct probe_result results[ADAPTIVE_RESULTS_KEPT]; /* of this search, the newest first */
    unsigned result_count;
    double capacity, settled_capacity;
    double service, variation; /* latency below capacity: its mean, and its deviation over that */
    double time_budget;        /* how long requests can wait; 0 if that is not known */
    double step_down, step_up; /* of the next experiments, as shares of the capacity */
    double collapsed_load;
    double rest_ends;
    unsigned confirmations;
    /* An estimate of the abandoned requests that the upstream is still working on. */
    double abandoned_in_flight, abandoned_decayed_at;
    double pressed_at;
};

/* At least 1, or NO_LIMIT. */
unsigned adaptive_limit_current(struct adaptive_limit *adaptive, double now);

/* `in_flight` includes this request, and `time_budget` is the time that it has left, or 0. Returns
 * the `window_id` for adaptive_limit_finish. */
uint32_t adaptive_limit_admit(struct adaptive_limit *adaptive, double now, unsigned in_flight,
                              double time_budget);

void adaptive_limit_finish(struct adaptive_limit *adaptive, double now, uint32_t window_id,
                           double began, enum outcome_kind outcome, unsigned in_flight);

/* Call this when demand exceeds the limit. Only then are experiments worth their cost. */
void adaptive_limit_note_pressure(struct adaptive_limit *adaptive, double now);
