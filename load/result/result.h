/* What a run found, with the workers' records merged. Times count from the start of its first
 * recorded phase. The names in the result of a run point into its workload. */
#pragma once

#include "load/model/workload.h"
#include "load/result/op_stats.h"
#include "load/result/replay_stats.h"
#include "load/stats/series.h"

#include <jansson.h>

/* The later ones override the earlier. */
enum run_outcome { OUTCOME_COMPLETED, OUTCOME_STOPPED, OUTCOME_FAILED, OUTCOME_INTERRUPTED };

/* Statistics, with the period that they cover. */
struct period_stats {
    struct op_stats stats;
    uint64_t start_ns;
    uint64_t planned_ns; /* how long ops were meant to start for; 0 in a counted closed loop */
    uint64_t sending_ns; /* 0 if it follows from the rest: see period_stats_sending_time */
    double target_rate;  /* the mean; or 0 */
};

/* As planned, or until the last op ended if that is later: answers that come in the grace are not
 * credited to a shorter time. */
uint64_t period_stats_duration(const struct period_stats *figures);

/* Sending at a rate is over as planned, or with the last send if that is later; in a flow, with the
 * start of the last stanza. The time between phases does not count. */
uint64_t period_stats_sending_time(const struct period_stats *figures);

/* Ops a second. */
double period_stats_sent_rate(const struct period_stats *figures);
double period_stats_ok_rate(const struct period_stats *figures);

/* The duration, or more if streams went on until they were cut off; and the events a second in it.
 */
uint64_t period_stats_streaming_time(const struct period_stats *figures);
double period_stats_event_rate(const struct period_stats *figures);

struct per_op_stats {
    const char *name;
    struct period_stats figures;
    const struct op *op; /* NULL if it was read from a file */
    bool is_group; /* it times the ops that it runs in parallel, and is left out of the totals */
};

struct journey_stats {
    const char *name;
    struct op_stats stats; /* of stanzas only */
};

/* Those that have had a stanza, in the order of their names. Zeroes are empty. */
struct journey_list {
    struct journey_stats *items;
    size_t count;
};

/* NULL if there is none by that name. */
struct op_stats *journey_list_find(const struct journey_list *list, const char *name);

/* Adds an empty one if need be; the name is not copied. The others may move. */
struct op_stats *journey_list_get(struct journey_list *list, const char *name);

void journey_list_merge(struct journey_list *into, const struct journey_list *from);
void journey_list_release(struct journey_list *list);

/* It may be moved. */
struct phase_result {
    const char *name;
    struct period_stats all;
    ARRAY_OF(struct per_op_stats) ops;
    struct journey_list journeys;
    bool background, elastic;
    bool ran_short; /* an op came due while a worker had no free connection */
};

void phase_result_init(struct phase_result *phase, const char *name, size_t op_count);
void phase_result_release(struct phase_result *phase);

struct result_warning {
    const char *code;
    struct problem problem;
};

/* Why a phase or the run ended early. */
struct result_stop {
    const char *phase, *text;
    bool fails;
};

/* A change of the load through the admin port. */
struct control_change {
    uint64_t at_ns;
    const char *phase, *control;
    double value;
};

/* Whether a threshold was met. */
struct threshold_result {
    const char *threshold;
    const char *values; /* as in "p99 was 61.2ms" */
    bool met;
};

/* One rate that a search has tried. */
struct search_trial {
    double rate, ok_rate, error_rate;
    uint64_t p50_ns, p90_ns, p99_ns;
    bool kept_up; /* if not, it is not met, whatever the thresholds */
    bool met, is_confirmation;
};

/* A process whose ops are in a result. */
struct result_part {
    unsigned shard;
    uint64_t started_at_ns;
    const char *host;
};

enum { WARNING_LIMIT = 32 };

struct result {
    enum run_outcome outcome;
    uint64_t started_at_ns;   /* on the real-time clock */
    uint64_t started_late_ns; /* after --start-at */
    struct period_stats all;
    ARRAY_OF(struct phase_result) phases; /* those that are recorded, with room for one more */
    struct series series;
    ARRAY_OF(struct result_stop) stops;
    ARRAY_OF(struct control_change) controls;
    ARRAY_OF(struct threshold_result) threshold_results;

    struct replay_stats *replay; /* owned; NULL unless a log was replayed */

    bool is_search, generator_limited;
    double max_rate; /* that the search confirmed, or 0 */
    ARRAY_OF(struct search_trial) trials;

    unsigned shard, shard_count;
    ARRAY_OF(struct result_part) parts;
    const struct workload *workload; /* NULL if it was read from a file */
    unsigned depth;
    bool is_multiplexed;
    double busiest_cpu; /* the share of the time that the busiest worker ran for */
    struct result_warning warnings[WARNING_LIMIT];
    size_t warning_count;

    json_t *settings; /* owned; all that is needed to repeat the run, without credentials */
    json_t *document; /* owned; the file that it was read from, or NULL */
    struct arena arena;
};

struct result *result_create(const struct workload *workload);
void result_destroy(struct result *result);

/* Takes the phase over. The others copy their strings. */
void result_add_phase(struct result *result, struct phase_result *phase);
void result_add_stop(struct result *result, const char *phase, const char *text, bool fails);
void result_add_threshold(struct result *result, const char *threshold, const char *values,
                          bool met);
void result_add_control(struct result *result, struct control_change change);
void result_add_trial(struct result *result, struct search_trial trial);
void result_add_part(struct result *result, struct result_part part);

/* For a result that was read. The name is not copied, and the earlier phases move. */
struct phase_result *result_new_phase(struct result *result, const char *name, size_t op_count);

/* Of the warnings with one code, the first is kept. The code is not copied. */
PRINTF_LIKE(3) void result_warn(struct result *result, const char *code, const char *format, ...);

/* Once all the phases are in: works out the totals and the outcome. There may be no phase, if the
 * run was interrupted early. */
void result_finish(struct result *result);

/* The time that a point of the series covers. The last is usually cut short, perhaps to 0. */
double result_point_seconds(const struct result *result, unsigned index);

bool result_meets_thresholds(const struct result *result);

const char *outcome_name(enum run_outcome outcome);
