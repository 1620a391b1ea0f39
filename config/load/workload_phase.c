/* The keys of a phase. */
#include "config/load/workload_internal.h"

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

static void check_phase(struct decoder *decoder, void *settings)
{
    struct phase_config *phase = settings;
    if (phase->rate > 0)
        phase->ramp.from = phase->ramp.to = phase->rate;
    if (phase->cycles && phase->duration_ns)
        diagnostics_error(decoder->diagnostics, POSITION_OF(phase, duration_ns),
                          "give either cycles or duration");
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
    PHASE_VALUE("cycles", VALUE_COUNT(1, MOST_CYCLES), cycles, "Exactly this many ops"),
    PHASE_VALUE("duration", &value_length, duration_ns,
                "How long to start ops for: 10s, or in the background until the others end"),
    PHASE_VALUE("concurrency", VALUE_COUNT(1, MOST_OPS_IN_FLIGHT), concurrency,
                "The most ops in flight: those of 10 connections, or with a rate all it needs"),
    PHASE_VALUE("rate", &value_rate, rate, "Ops a second; without it, a closed loop"),
    PHASE_SECTION("rate", &ramp_schema, ramp, "A rate that changes evenly"),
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
