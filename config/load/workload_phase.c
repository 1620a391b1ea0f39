/* The keys of a phase. */
#include "config/load/workload_internal.h"

#include "base/clock.h"
#include "config/value/units.h"

static VALUE_PARSER(parse_rate)
{
    TRY(value_number.parse(&value_number, source, into));
    double rate = *(double *)into;
    return rate > 0 && rate <= HIGHEST_RATE
               ? 0
               : value_refuse(source, "is out of range: a rate is above 0, and at most 1G");
}

static VALUE_PARSER(parse_share)
{
    struct slice text = slice_of(source->text), number = slice_split(&text, '%');
    double *share = into;
    bool is_number =
        text.size == 0 && number_parse(slice_trim(number), share, source->problem) == 0;
    if (is_number && source->text[number.size] == '%')
        *share /= 100;
    return is_number && *share > 0 && *share < 1
               ? 0
               : value_refuse(source, "is not a share above 0% and below 100%, such as 1%");
}

static VALUE_PARSER(parse_length)
{
    TRY(value_duration.parse(&value_duration, source, into));
    return *(uint64_t *)into > 0 ? 0 : value_refuse(source, "must be longer than 0");
}

const struct value_type value_rate = {"number", sizeof(double), .parse = parse_rate};
static const struct value_type value_share = {"percentage", sizeof(double), .parse = parse_share};
static const struct value_type value_length = {"duration", sizeof(uint64_t), .parse = parse_length};

static const struct key placed_text_keys[] = {
    VALUE_KEY("", &value_text, struct placed_text, text, NULL),
    {0},
};

const struct schema placed_text_schema = {sizeof(struct placed_text), placed_text_keys,
                                          .shorthand = true};

static const struct key ratio_keys[] = {
    VALUE_KEY("", VALUE_COUNT(0, 1000000), struct ratio_config, ratio, NULL),
    {0},
};

static const struct schema ratio_schema = {
    sizeof(struct ratio_config), ratio_keys, .shorthand = true,
    .name = VALUE_KEY("name", &value_name, struct ratio_config, name, NULL)};

static void check_ramp(struct decoder *decoder, void *settings)
{
    const struct ramp_config *ramp = settings;
    double highest = MAX(ramp->from, ramp->to);
    if ((highest == 0 || highest > HIGHEST_RATE) && !ramp->section.faulty)
        diagnostics_error(decoder->diagnostics, ramp->section.position,
                          "the higher end of a ramp is above 0, and at most 1G");
}

static const struct key ramp_keys[] = {
    VALUE_KEY("from", &value_number, struct ramp_config, from, "The rate as the phase starts",
              .required = true),
    VALUE_KEY("to", &value_number, struct ramp_config, to, "The rate as it ends", .required = true),
    {0},
};

static const struct schema ramp_schema = {sizeof(struct ramp_config), ramp_keys,
                                          .check = check_ramp};

static const struct key stop_keys[] = {
    VALUE_KEY("when", &value_text, struct stop_config, when,
              "A condition on the figures so far, such as `error_rate > 10%`", .required = true),
    VALUE_KEY("then", VALUE_CHOICE("stop", "fail", "abort"), struct stop_config, then,
              "End cleanly; or with status 3; or that, and cancel the ops in flight",
              .fallback = "stop"),
    VALUE_KEY("ends", VALUE_CHOICE("phase", "run"), struct stop_config, ends,
              "By default a phase's `stop` ends that phase, and all else ends the run"),
    {0},
};

const struct schema stop_schema = {sizeof(struct stop_config), stop_keys, .shorthand = true};

static const struct key throttle_keys[] = {
    VALUE_KEY("max_failed", &value_share, struct throttle_config, most_failed,
              "The share of attempts that may fail", .required = true),
    VALUE_KEY("walks", VALUE_CHOICE("auto", "rate", "concurrency"), struct throttle_config, walks,
              "What it changes; `auto` is the rate if the phase has one", .fallback = "auto"),
    {0},
};

static const struct schema throttle_schema = {sizeof(struct throttle_config), throttle_keys,
                                              .shorthand = true};

static void check_stage(struct decoder *decoder, void *settings)
{
    const struct stage_config *stage = settings;
    bool is_clear =
        GIVEN(stage, to) ? !GIVEN(stage, hold_ns) : GIVEN(stage, hold_ns) && !GIVEN(stage, over_ns);
    if (!is_clear && !stage->section.faulty)
        diagnostics_error(decoder->diagnostics, stage->section.position,
                          "a stage is either {to: LEVEL, over: DURATION} or {hold: DURATION}");
}

static const struct key stage_keys[] = {
    VALUE_KEY("to", &value_number, struct stage_config, to,
              "The level to reach; the first stage starts from 0"),
    VALUE_KEY("over", &value_duration, struct stage_config, over_ns,
              "How long it takes to get there; at once by default"),
    VALUE_KEY("hold", &value_length, struct stage_config, hold_ns,
              "In place of those two: how long to stay at the level"),
    {0},
};

static const struct schema stage_schema = {sizeof(struct stage_config), stage_keys,
                                           .check = check_stage};

static const struct key journey_keys[] = {
    SECTION_KEY("ops", &placed_text_schema, struct journey_config, op_names,
                "Its ops, in this order and at their own ratios", .shape = KEY_LIST,
                .required = true),
    VALUE_KEY("weight", VALUE_COUNT(0, 1000000), struct journey_config, weight,
              "Its share of the stanzas, against the other weights", .fallback = "1"),
    {0},
};

static const struct schema journey_schema = {
    sizeof(struct journey_config), journey_keys, .shorthand = true,
    .name = VALUE_KEY("name", &value_name, struct journey_config, name, NULL)};

struct stage_totals {
    uint64_t length_ns;
    double peak, mean;
};

static struct stage_totals add_up_stages(const struct stage_config *stages, size_t count)
{
    struct stage_totals totals = {0};
    double level = 0, area = 0;
    for (const struct stage_config *stage = stages; stage < stages + count; stage++) {
        double to = GIVEN(stage, to) ? stage->to : level;
        uint64_t length_ns = stage->over_ns ?: stage->hold_ns;
        area += (level + to) / 2 * (double)length_ns;
        totals.length_ns = clock_after(totals.length_ns, length_ns);
        totals.peak = MAX(totals.peak, to);
        level = to;
    }
    totals.mean = area > 0 ? area / (double)totals.length_ns : 0;
    return totals;
}

/* Stages give the phase its duration. */
static struct stage_totals take_stages(struct decoder *decoder, struct phase_config *phase,
                                       const struct stage_config *stages, size_t count,
                                       struct position position)
{
    struct stage_totals totals = add_up_stages(stages, count);
    const char *fault = totals.length_ns == 0 ? "the stages take no time: give one `over` or `hold`"
                        : totals.mean == 0    ? "the stages never rise above 0"
                        : GIVEN(phase, duration_ns) || GIVEN(phase, cycles)
                            ? "stages say how long the phase lasts: leave out duration and cycles"
                            : NULL;
    if (fault && !phase->section.faulty)
        diagnostics_error(decoder->diagnostics, position, "%s", fault);
    phase->duration_ns = totals.length_ns;
    return totals;
}

static void check_user_stages(struct decoder *decoder, struct phase_config *phase)
{
    const struct stage_config *stages = phase->user_stages.items;
    for (const struct stage_config *stage = stages; stage < stages + phase->user_stages.count;
         stage++)
        if (stage->to > MOST_OPS_IN_FLIGHT || stage->to != (double)(unsigned)stage->to)
            diagnostics_error(decoder->diagnostics, POSITION_OF(stage, to),
                              "users are a whole number, and at most 1M");
    struct stage_totals totals = take_stages(decoder, phase, stages, phase->user_stages.count,
                                             POSITION_OF(phase, user_stages));
    phase->users = (uint64_t)MIN(totals.peak, MOST_OPS_IN_FLIGHT);
}

static void check_rate_stages(struct decoder *decoder, struct phase_config *phase)
{
    struct position position = POSITION_OF(phase, rate_stages);
    struct stage_totals totals =
        take_stages(decoder, phase, phase->rate_stages.items, phase->rate_stages.count, position);
    if (totals.peak > HIGHEST_RATE)
        diagnostics_error(decoder->diagnostics, position, "a rate is at most 1G");
    phase->ramp.from = phase->ramp.to = totals.mean;
}

static void check_phase(struct decoder *decoder, void *settings)
{
    struct phase_config *phase = settings;
    if (phase->rate > 0)
        phase->ramp.from = phase->ramp.to = phase->rate;
    if (phase->cycles && phase->duration_ns)
        diagnostics_error(decoder->diagnostics, POSITION_OF(phase, duration_ns),
                          "give either cycles or duration");
    if (GIVEN(phase, user_stages))
        check_user_stages(decoder, phase);
    if (GIVEN(phase, rate_stages))
        check_rate_stages(decoder, phase);
    if (phase->users && phase->concurrency)
        diagnostics_error(decoder->diagnostics, POSITION_OF(phase, concurrency),
                          "give either users or concurrency");
    if (GIVEN(phase, journeys) && (GIVEN(phase, op_names) || GIVEN(phase, ratios)))
        diagnostics_error(decoder->diagnostics, POSITION_OF(phase, journeys),
                          "give either ops or journeys");
    else if (GIVEN(phase, journeys) && phase->journeys.count == 0 && !phase->section.faulty)
        diagnostics_error(decoder->diagnostics, POSITION_OF(phase, journeys),
                          "journeys cannot be empty");
}

#define PHASE_VALUE(name, type, ...) VALUE_KEY(name, type, struct phase_config, __VA_ARGS__)
#define PHASE_SECTION(name, schema, ...) SECTION_KEY(name, schema, struct phase_config, __VA_ARGS__)

static const struct key phase_keys[] = {
    PHASE_VALUE("name", &value_name, name,
                "`main` for a lone phase, or else `phase1`, `phase2` and so on"),
    PHASE_SECTION("ops", &placed_text_schema, op_names,
                  "The ops to run, in this order and at their own ratios; all by default",
                  .shape = KEY_LIST),
    PHASE_SECTION("ops", &ratio_schema, ratios, "The same, with ratios for this phase",
                  .shape = KEY_NAMED),
    PHASE_SECTION("journeys", &journey_schema, journeys,
                  "In place of `ops`: lists of ops, of which each stanza runs one",
                  .shape = KEY_NAMED, .most = MOST_LISTED),
    PHASE_SECTION("once", &placed_text_schema, once,
                  "Ops that each user runs before its first stanza", .shape = KEY_LIST,
                  .most = MOST_LISTED),
    PHASE_VALUE("on_failure", VALUE_CHOICE("continue", "next_stanza"), on_failure,
                "Whether the rest of a stanza runs after an op has failed", .fallback = "continue"),
    PHASE_VALUE("users", VALUE_COUNT(1, MOST_OPS_IN_FLIGHT), users,
                "Users, whose captures and cookies last from stanza to stanza"),
    PHASE_SECTION("users", &stage_schema, user_stages, "A number of users that changes in stages",
                  .shape = KEY_LIST, .most = MOST_LISTED),
    PHASE_VALUE("cycles", VALUE_COUNT(1, MOST_CYCLES), cycles, "Exactly this many ops"),
    PHASE_VALUE("duration", &value_length, duration_ns,
                "How long to start ops for: 10s, or in the background until the others end"),
    PHASE_VALUE("concurrency", VALUE_COUNT(1, MOST_OPS_IN_FLIGHT), concurrency,
                "The most ops in flight: those of 10 connections, or with a rate all it needs"),
    PHASE_VALUE("rate", &value_rate, rate, "Ops a second; without it, a closed loop"),
    PHASE_SECTION("rate", &ramp_schema, ramp, "A rate that changes evenly"),
    PHASE_SECTION("rate", &stage_schema, rate_stages, "A rate that changes in stages",
                  .shape = KEY_LIST, .most = MOST_LISTED),
    PHASE_VALUE("arrivals", VALUE_CHOICE("constant", "poisson"), arrivals,
                "How a rate spaces the ops", .fallback = "constant"),
    PHASE_VALUE("sequencer", VALUE_CHOICE("bucket", "interval", "concat"), sequencer,
                "The order within a stanza", .fallback = "bucket"),
    PHASE_VALUE("record", &value_bool, recorded, "Whether it counts in the result",
                .fallback = "true"),
    PHASE_VALUE("background", &value_bool, background, "Run beside the phases that follow",
                .fallback = "false"),
    PHASE_SECTION("errors", &placed_text_schema, errors,
                  "Rules of the form `patterns: verbs`, in place of the top level's",
                  .shape = KEY_LIST),
    PHASE_SECTION("stop_when", &stop_schema, stops,
                  "Conditions that end the phase early, on its own figures", .shape = KEY_LIST,
                  .most = MOST_LISTED),
    PHASE_SECTION("throttle", &throttle_schema, throttle,
                  "Start low, and walk up to the rate or concurrency while few attempts fail"),
    {0},
};

const struct schema phase_schema = {sizeof(struct phase_config), phase_keys, .check = check_phase};
