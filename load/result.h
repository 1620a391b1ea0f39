/* What a run found, with the workers' records merged. */
#pragma once

#include "load/ledger.h"

#include <time.h>

enum outcome { OUTCOME_COMPLETED, OUTCOME_FAILED, OUTCOME_INTERRUPTED };

/* A tally with the time that it covers. */
struct figures {
    struct tally tally;
    uint64_t start_ns;
    uint64_t planned_ns; /* how long ops were meant to start for; 0 in a counted closed loop */
    double target_rate;  /* or 0 */
};

/* As planned, or until the last op ended if that is later: answers that come in the grace are not
 * credited to a shorter time. */
uint64_t figures_duration(const struct figures *figures);

/* Ops a second. Sending is over as planned, or with the last send if that is later. */
double figures_sent_rate(const struct figures *figures);
double figures_ok_rate(const struct figures *figures);

struct phase_result {
    const struct phase *phase;
    struct figures all;
    struct figures *by_op;
};

struct warning {
    const char *code;
    struct problem problem;
};

enum { WARNING_LIMIT = 8 };

struct result {
    const struct workload *workload;
    enum outcome outcome;
    time_t started_at;
    struct figures all;
    ARRAY_OF(struct phase_result) phases; /* those that are recorded */
    struct series series;
    bool ran_short;     /* an op came due while a worker had no free connection */
    double busiest_cpu; /* the share of the time that the busiest worker ran for */
    struct warning warnings[WARNING_LIMIT];
    size_t warning_count;
};

/* Starts a result for a run that ended at `now_ns`, with the ops that nobody claimed. */
struct result *result_create(const struct agenda *agenda, uint64_t now_ns);
void result_destroy(struct result *result);

void result_add_ledger(struct result *result, const struct ledger *ledger);

/* Once all the ledgers are in: works out the totals, the outcome and the warnings. */
void result_conclude(struct result *result);

const char *outcome_name(enum outcome outcome);
