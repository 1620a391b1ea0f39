/* A workload file, as it was written. Templates, conditions and error policies are still text. */
#pragma once

#include "config/load/op.h"
#include "config/load/table.h"
#include "config/yaml/document.h"

#define HIGHEST_RATE 1e9
#define MOST_CYCLES (UINT64_C(1) << 53)

enum { MOST_OPS_IN_FLIGHT = 1000000, MOST_DEPTH = 10000 };

/* A param with its value. */
struct named_text {
    struct section section;
    const char *name, *text;
};

struct ratio_config {
    struct section section;
    const char *name;
    uint64_t ratio;
};

/* Text that a later stage compiles, and may have to point at. */
struct placed_text {
    struct section section;
    const char *text;
};

struct ramp_config {
    struct section section;
    double from, to;
};

/* A stretch of a phase, in which its users or its rate move evenly to a level, or stay. */
struct stage_config {
    struct section section;
    double to;
    uint64_t over_ns, hold_ns;
};

struct journey_config {
    struct section section;
    const char *name;
    uint64_t weight;
    ARRAY_OF(struct placed_text) op_names;
};

struct stop_config {
    struct section section;
    const char *when;
    enum { THEN_STOP, THEN_FAIL, THEN_ABORT } then;
    enum { ENDS_PHASE, ENDS_RUN } ends;
};

struct throttle_config {
    struct section section;
    double most_failed;
    enum { WALKS_AUTO, WALKS_RATE, WALKS_CONCURRENCY } walks;
};

enum sequencer { SEQUENCER_BUCKET, SEQUENCER_INTERVAL, SEQUENCER_CONCAT };

struct phase_config {
    struct section section;
    const char *name; /* NULL unless given */
    ARRAY_OF(struct placed_text) op_names;
    ARRAY_OF(struct ratio_config) ratios;
    uint64_t cycles, duration_ns, concurrency; /* each 0 unless given */
    uint64_t stanzas;                          /* a limit that has no key; or 0 */
    uint64_t users;                            /* with stages, the most; 0 unless given */
    ARRAY_OF(struct stage_config) user_stages, rate_stages;
    ARRAY_OF(struct placed_text) once;
    ARRAY_OF(struct journey_config) journeys;
    enum { FAILURE_CONTINUES, FAILURE_ENDS_STANZA } on_failure;
    bool is_warm_up; /* of the next phase, which takes its users over */
    double rate;
    /* Holds a constant rate too, and the mean of stages. Zeroes in a closed loop. */
    struct ramp_config ramp;
    enum { SPACED_EVENLY, SPACED_BY_POISSON } arrivals;
    enum sequencer sequencer;
    bool recorded, background;
    ARRAY_OF(struct placed_text) errors;
    ARRAY_OF(struct stop_config) stops;
    struct throttle_config throttle; /* in force if `most_failed` is above 0 */
};

struct workload_config {
    struct section section;
    struct url target;
    ARRAY_OF(struct named_text) params;
    ARRAY_OF(struct table_config) tables;
    ARRAY_OF(struct header_config) headers;
    ARRAY_OF(struct op_config) ops;
    ARRAY_OF(struct phase_config) phases; /* never empty */
    ARRAY_OF(struct placed_text) setup, teardown;
    bool keeps_cookies; /* in force only if it is GIVEN */
    ARRAY_OF(struct placed_text) errors, thresholds;
    ARRAY_OF(struct stop_config) stops;
    uint64_t seed, timeout_ns, deadline_ns, grace_ns;
    enum target_protocol protocol;
    uint64_t streams, pipeline; /* each 0 unless given */
    bool keeps_alive;
    struct client_tls_config tls;
    ARRAY_OF(struct target_config) targets;
    uint64_t redirects;
    bool is_compressed;
    const char *sources; /* local addresses, with commas between; only --source sets it */
};

/* double: ops a second, above 0. */
extern const struct value_type value_rate;

/* The defaults, with one phase and no ops. */
void workload_config_init(struct workload_config *config, const char *source, struct arena *arena,
                          struct diagnostics *diagnostics);

/* Gives a config that has no ops its only one, with the defaults. */
struct op_config *workload_config_add_op(struct workload_config *config, const char *name,
                                         struct arena *arena, struct diagnostics *diagnostics);

/* Lays a file's text over the defaults. Returns false if it is no map. Otherwise the config can be
 * walked, whatever errors were added, though a name that was refused is NULL. */
MUST_CHECK bool workload_config_parse(struct workload_config *config, struct slice yaml,
                                      struct arena *arena, struct diagnostics *diagnostics);

/* Whether the file's keys are those of a workload, rather than a configuration. A pipe cannot be
 * read twice, and is taken for a configuration. */
bool file_is_workload(const char *path);

/* Whether any of its targets is spoken to in HTTP/2 or HTTP/3. */
bool workload_config_is_multiplexed(const struct workload_config *config);

void workload_write_reference(struct text *page);
