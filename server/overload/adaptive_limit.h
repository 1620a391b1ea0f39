/* Finds how many requests an upstream can work on at once, from the times that it takes to answer.
 * It is pure: it reads no clock, takes no lock and allocates nothing.
 * docs/proxy/overload.md explains it.
 *
 * It sets no limit until the upstream falls behind. From then on, by Little's law, capacity = the
 * highest throughput * the latency without a queue, and the limit is somewhat above that. The
 * throughput is measured at the limit, and the latency in short probes just below the capacity.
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

/* The requests that were admitted during one measurement, at one load. Times are in seconds, here
 * and below. */
struct probe_window {
    uint32_t id;
    unsigned load;
    bool is_repeat; /* of a window that abandoned work had disturbed */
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
    double samples;
};

/* A mean over recent windows. */
struct pooled_mean {
    double value, samples;
};

/* Zeroes are the initial state. */
struct adaptive_limit {
    enum { ADAPTIVE_OPEN, ADAPTIVE_LOW, ADAPTIVE_HIGH, ADAPTIVE_REST } stage;
    struct overload_detector detector;
    struct probe_window window;
    /* For each answer: the time at the upstream below its capacity, and the time since the answer
     * before, above its capacity. The capacity is their ratio. */
    struct pooled_mean latency, interval;
    double capacity;
    double service, variation; /* time below capacity: its mean, and its deviation over that */
    double time_budget;        /* how long requests can wait; 0 if that is not known */
    double step;               /* of the present probe, as a share of the capacity */
    double latency_load;       /* at which `latency` was last measured */
    double collapsed_load;
    double rest_length, rest_ends;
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

/* Call this when demand exceeds the limit. Only then are probes worth their cost. */
void adaptive_limit_note_pressure(struct adaptive_limit *adaptive, double now);
