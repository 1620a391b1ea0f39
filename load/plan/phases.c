/* Compiles the phases, and all that refers to ops and phases by name. */
#include "load/plan/plan_internal.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "config/value/name_map.h"
#include "load/plan/capture_check.h"
#include "load/plan/error_policy.h"
#include "load/plan/sequencer.h"
#include "load/result/threshold.h"

enum { MOST_STANZA_OPS = 10000000 }; /* of all phases together */

struct op_use {
    bool runs, may_retry;
};

/* A sequence, and what follows from it. The phases that name no ops share one for each sequencer.
 */
struct arrangement {
    const struct phase *phase; /* the first to have it */
    const struct step *flow;
    bool has_retries;
    bool may_retry; /* in one of those phases */
};

struct planner {
    const struct workload_config *config;
    struct workload *workload;
    struct arena *arena;
    struct diagnostics *diagnostics;
    struct name_map ops; /* to their configs */
    struct metric_scopes names;
    struct op_use *uses; /* for each op */
    size_t stanza_ops;   /* in the phases so far */
    struct arrangement of_all_ops[SEQUENCER_CONCAT + 1];
    struct capture_check *capture_check;
    struct error_rules usual_rules;
    bool usual_rules_apply;
};

static void *new_array(struct planner *planner, size_t count, size_t size)
{
    return must(arena_array(planner->arena, count, size));
}

static const struct op_config *find_op(struct planner *planner, const char *name,
                                       struct position position)
{
    const struct op_config *op = name ? name_map_get(&planner->ops, name) : NULL;
    if (op || !name)
        return op;
    const char *meant =
        planner->diagnostics->past_limit ? NULL : name_map_suggest(&planner->ops, name);
    diagnostics_error(planner->diagnostics, position, "there is no op \"%.200s\"%s%s%s", name,
                      meant ? "; did you mean \"" : "", meant ?: "", meant ? "\"?" : "");
    return NULL;
}

/* An op that is not found gets a ratio of 0. One that is named runs even if its own ratio is 0. */
static struct op_ratio nth_ratio(struct planner *planner, const struct phase_config *phase,
                                 size_t n)
{
    const struct op_config *ops = planner->config->ops.items, *op;
    if (phase->ratios.count) {
        const struct ratio_config *ratio = &phase->ratios.items[n];
        op = find_op(planner, ratio->name, ratio->section.position);
        return op ? (struct op_ratio){(unsigned)(op - ops), (unsigned)ratio->ratio}
                  : (struct op_ratio){0};
    }
    if (phase->op_names.count) {
        const struct placed_text *name = &phase->op_names.items[n];
        op = find_op(planner, name->text, name->section.position);
        return op ? (struct op_ratio){(unsigned)(op - ops), (unsigned)MAX(op->ratio, 1)}
                  : (struct op_ratio){0};
    }
    return (struct op_ratio){(unsigned)n, (unsigned)ops[n].ratio};
}

static bool runs_all_ops(const struct phase_config *config)
{
    return !GIVEN(config, op_names) && !GIVEN(config, ratios);
}

static void plan_sequence(struct planner *planner, const struct phase_config *config,
                          struct phase *phase)
{
    size_t count = config->ratios.count + config->op_names.count, length = 0;
    if (runs_all_ops(config))
        count = planner->workload->ops.count;
    size_t earlier_count = planner->diagnostics->error_count;
    ARENA(scratch, 256);
    struct op_ratio *ratios = must(arena_array(&scratch, count, sizeof *ratios));
    for (size_t i = 0; i < count; i++) {
        ratios[i] = nth_ratio(planner, config, i);
        length += ratios[i].ratio;
    }
    bool is_told = planner->diagnostics->error_count > earlier_count || config->section.faulty ||
                   planner->workload->ops.count == 0;
    planner->stanza_ops += length;
    if (length > 0 && planner->stanza_ops <= MOST_STANZA_OPS)
        sequencer_arrange(config->sequencer, ratios, count, phase, planner->arena);
    else if (!is_told && (!length || planner->stanza_ops - length <= MOST_STANZA_OPS))
        diagnostics_error(
            planner->diagnostics, config->section.position,
            length ? "the ratios of this phase and those before it add up to more than 10M"
                   : "this phase has no op with a ratio above 0");
}

/* All the ops of the sequence, one after another. */
static const struct step *plan_flow(struct planner *planner, const struct phase *phase)
{
    struct step *flow = new_array(planner, 1, sizeof *flow);
    *flow = (struct step){STEP_SEQUENCE, (unsigned)phase->sequence.count,
                          new_array(planner, phase->sequence.count, sizeof *flow)};
    return flow;
}

static void arrange(struct planner *planner, const struct phase_config *config, struct phase *phase,
                    struct arrangement *arrangement)
{
    plan_sequence(planner, config, phase);
    *arrangement = (struct arrangement){phase, .has_retries = phase->sequence.count == 0};
    for (size_t i = 0; i < phase->sequence.count; i++) {
        const struct op *op = &planner->workload->ops.items[phase->sequence.items[i]];
        planner->uses[phase->sequence.items[i]].runs = true;
        if (op->needs_flow && !arrangement->flow)
            arrangement->flow = plan_flow(planner, phase);
        arrangement->has_retries |= op->retries.attempts > 1;
    }
    capture_check_run(planner->capture_check, phase, config->section.position,
                      planner->diagnostics);
}

static void allow_retries(struct planner *planner, struct arrangement *arrangement)
{
    const struct phase *phase = arrangement->phase;
    for (size_t i = 0; !arrangement->may_retry && i < phase->sequence.count; i++)
        planner->uses[phase->sequence.items[i]].may_retry = true;
    arrangement->may_retry = true;
}

static void refuse_retry(struct planner *planner, const struct error_rules *rules)
{
    if (rules->retry.source)
        diagnostics_error(
            planner->diagnostics, rules->retry,
            "errors: retry has no effect, as no op here has `retries` of 2 attempts or more");
}

static void plan_errors(struct planner *planner, const struct phase_config *config,
                        struct phase *phase, struct arrangement *arrangement)
{
    struct error_rules rules = error_rules_compile(config->errors.items, config->errors.count,
                                                   planner->arena, planner->diagnostics);
    if (!arrangement->has_retries)
        refuse_retry(planner, &rules);
    if (!rules.policy) {
        rules = planner->usual_rules;
        planner->usual_rules_apply = true;
    }
    phase->errors = rules.policy;
    /* A phase with no rules retries what is likely to pass. */
    if (!rules.policy || rules.retry.source)
        allow_retries(planner, arrangement);
}

static void plan_ops_and_errors(struct planner *planner, const struct phase_config *config,
                                struct phase *phase)
{
    struct arrangement own = {0};
    struct arrangement *arrangement =
        runs_all_ops(config) ? &planner->of_all_ops[config->sequencer] : &own;
    if (!arrangement->phase)
        arrange(planner, config, phase, arrangement);
    phase->sequence = arrangement->phase->sequence;
    phase->flow = arrangement->flow;
    phase->keeps_cookies = phase->flow != NULL;
    plan_errors(planner, config, phase, arrangement);
}

static const struct threshold *compile_condition(struct planner *planner, const char *text,
                                                 struct position position)
{
    if (!text || planner->diagnostics->past_limit)
        return NULL;
    struct problem problem;
    const struct threshold *threshold =
        threshold_compile(text, &planner->names, planner->arena, &problem);
    if (!threshold)
        diagnostics_error(planner->diagnostics, position, "%s", problem.text);
    return threshold;
}

static struct stop_condition *
compile_stops(struct planner *planner, const struct stop_config *configs, size_t count, bool of_run)
{
    static const int actions[] = {
        [THEN_STOP] = STOP_CLEANLY, [THEN_FAIL] = STOP_AS_FAILED, [THEN_ABORT] = STOP_AND_ABORT};
    struct stop_condition *stops = new_array(planner, count, sizeof *stops);
    for (size_t i = 0; i < count; i++) {
        const struct stop_config *stop = &configs[i];
        stops[i].when = compile_condition(planner, stop->when, POSITION_OF(stop, when));
        stops[i].then = actions[stop->then];
        stops[i].ends_run =
            of_run || (GIVEN(stop, ends) ? stop->ends == ENDS_RUN : stop->then != THEN_STOP);
    }
    return stops;
}

static void plan_throttle(struct planner *planner, const struct throttle_config *throttle,
                          struct phase *phase)
{
    if (throttle->most_failed == 0)
        return;
    bool by_rate =
        throttle->walks == WALKS_AUTO ? phase_is_paced(phase) : throttle->walks == WALKS_RATE;
    phase->throttle = (struct throttle_plan){by_rate ? THROTTLE_RATE : THROTTLE_CONCURRENCY,
                                             throttle->most_failed};
    if (by_rate && (phase->rate == 0 || phase->rate != phase->final_rate))
        diagnostics_error(planner->diagnostics, throttle->section.position,
                          "to walk the rate, a throttle needs a constant one as its ceiling");
}

static void plan_phase(struct planner *planner, const struct phase_config *config,
                       struct phase *phase)
{
    *phase = (struct phase){
        .name = config->name,
        .duration_ns = config->duration_ns ?: NEVER,
        .cycles = config->cycles ?: UNLIMITED,
        .rate = config->ramp.from,
        .final_rate = config->ramp.to,
        .arrivals = config->arrivals == SPACED_BY_POISSON ? ARRIVALS_POISSON : ARRIVALS_CONSTANT,
        .recorded = config->recorded,
        .background = config->background,
        .stops = {compile_stops(planner, config->stops.items, config->stops.count, false),
                  config->stops.count},
    };
    plan_ops_and_errors(planner, config, phase);
    plan_throttle(planner, &config->throttle, phase);
    if (GIVEN(config, arrivals) && !phase_is_paced(phase) && !config->section.faulty)
        diagnostics_error(planner->diagnostics, POSITION_OF(config, arrivals),
                          "arrivals has no effect without a rate");
    if (phase->rate != phase->final_rate && !config->duration_ns && !config->cycles)
        diagnostics_error(planner->diagnostics, POSITION_OF(config, ramp),
                          "a ramp needs a duration or cycles");
}

static void index_ops(struct planner *planner)
{
    struct metric_scopes *names = &planner->names;
    names->ops.count = planner->workload->ops.count;
    names->ops.items = new_array(planner, names->ops.count, sizeof(char *));
    for (size_t i = 0; i < names->ops.count; i++)
        names->ops.items[i] = planner->workload->ops.items[i].name ?: "";
    for (size_t i = 0; i < planner->config->ops.count; i++)
        name_map_put(&planner->ops, names->ops.items[i], &planner->config->ops.items[i]);
}

static void index_phases(struct planner *planner)
{
    const struct workload_config *config = planner->config;
    planner->names.phases.items = new_array(planner, config->phases.count, sizeof(char *));
    planner->names.phases.count = config->phases.count;
    bool any_recorded = false, any_foreground = false;
    NAME_MAP(seen);
    for (size_t i = 0; i < config->phases.count; i++) {
        const struct phase_config *phase = &config->phases.items[i];
        planner->names.phases.items[i] = phase->name;
        any_recorded |= phase->recorded;
        any_foreground |= !phase->background;
        if (name_map_put(&seen, phase->name, phase))
            diagnostics_error(planner->diagnostics, POSITION_OF(phase, name),
                              "another phase is named \"%.200s\"", phase->name);
    }
    if (!any_recorded)
        diagnostics_error(planner->diagnostics, POSITION_OF(config, phases),
                          "no phase is recorded");
    if (!any_foreground)
        diagnostics_error(planner->diagnostics, POSITION_OF(config, phases),
                          "every phase is in the background, so nothing would keep them running");
}

/* What thresholds are judged on: the recorded phases, or in a search the last one and its ops. */
static struct metric_scopes evaluated_names(struct planner *planner)
{
    const struct workload *workload = planner->workload;
    const struct phase *last = workload_last_phase(workload);
    struct metric_scopes names = {
        .ops.items = new_array(planner, workload->ops.count, sizeof(char *)),
        .phases.items = new_array(planner, workload->phases.count, sizeof(char *)),
    };
    for (const struct phase *phase = workload->phases.items;
         phase < workload->phases.items + workload->phases.count; phase++)
        if (workload->finds_max ? phase == last : phase->recorded)
            names.phases.items[names.phases.count++] = phase->name;

    bool *runs = new_array(planner, workload->ops.count, sizeof *runs);
    for (size_t i = 0; i < last->sequence.count; i++)
        runs[last->sequence.items[i]] = true;
    for (size_t i = 0; i < workload->ops.count; i++)
        if (runs[i] || !workload->finds_max)
            names.ops.items[names.ops.count++] = planner->names.ops.items[i];
    return names;
}

static const struct threshold *compile_threshold(struct planner *planner,
                                                 const struct metric_scopes *evaluated,
                                                 const char *text, struct position position)
{
    const struct threshold *threshold = compile_condition(planner, text, position);
    if (threshold && !threshold_compile(text, evaluated, planner->arena, &(struct problem){0}))
        diagnostics_error(planner->diagnostics, position, "\"%.200s\" can never be met: %s", text,
                          planner->workload->finds_max
                              ? "--find-max judges only the last phase and the ops in it"
                              : "it names a phase that is not recorded");
    return threshold;
}

static void plan_thresholds(struct planner *planner, const struct load_options *options)
{
    const struct workload_config *config = planner->config;
    size_t count = config->thresholds.count + options->thresholds.count;
    const struct threshold **next = new_array(planner, count, sizeof(void *));
    struct metric_scopes evaluated = evaluated_names(planner);
    planner->workload->thresholds.items = next;
    planner->workload->thresholds.count = count;
    for (size_t i = 0; i < config->thresholds.count; i++)
        *next++ = compile_threshold(planner, &evaluated, config->thresholds.items[i].text,
                                    config->thresholds.items[i].section.position);
    for (size_t i = 0; i < options->thresholds.count; i++)
        *next++ = compile_threshold(planner, &evaluated, options->thresholds.items[i],
                                    (struct position){.source = "--threshold"});
}

/* An op that no phase runs is only warned of: leaving one out is how a file is narrowed down. */
static void check_uses(struct planner *planner)
{
    const struct workload_config *config = planner->config;
    bool any_retries = false;
    for (size_t i = 0; i < config->ops.count; i++) {
        const struct op_config *op = &config->ops.items[i];
        bool retries = planner->workload->ops.items[i].retries.attempts > 1;
        any_retries |= retries;
        if (!planner->uses[i].runs && op->ratio > 0 && planner->diagnostics->error_count == 0)
            log_warning("no phase runs the op %s", op->name);
        if (planner->uses[i].runs && retries && !planner->uses[i].may_retry)
            diagnostics_error(planner->diagnostics, POSITION_OF(op, retries),
                              "retries has no effect, as no rule of `errors` says retry");
    }
    if (planner->usual_rules.policy && !planner->usual_rules_apply)
        diagnostics_error(planner->diagnostics, POSITION_OF(config, errors),
                          "errors has no effect, as every phase has its own");
    else if (!any_retries)
        refuse_retry(planner, &planner->usual_rules);
}

void plan_phases(struct load_plan *plan, struct diagnostics *diagnostics)
{
    const struct workload_config *config = &plan->config;
    struct workload *workload = &plan->workload;
    struct planner planner = {config, workload, &plan->arena, .diagnostics = diagnostics};
    planner.uses = new_array(&planner, workload->ops.count, sizeof *planner.uses);
    planner.capture_check = capture_check_create(workload, &plan->arena);
    planner.usual_rules =
        error_rules_compile(config->errors.items, config->errors.count, &plan->arena, diagnostics);
    index_ops(&planner);
    index_phases(&planner);

    workload->phases.count = config->phases.count;
    workload->phases.items = new_array(&planner, config->phases.count, sizeof(struct phase));
    for (size_t i = 0; i < config->phases.count; i++)
        plan_phase(&planner, &config->phases.items[i], &workload->phases.items[i]);
    workload->stops.items = compile_stops(&planner, config->stops.items, config->stops.count, true);
    workload->stops.count = config->stops.count;
    plan_thresholds(&planner, plan->options);
    check_uses(&planner);
    name_map_release(&planner.ops);
}
