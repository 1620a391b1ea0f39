/* Compiles the phases, and all that refers to ops and phases by name. */
#include "load/plan/planner.h"

#include "base/clock.h"
#include "base/log.h"
#include "load/plan/capture_check.h"
#include "load/plan/replay_plan.h"
#include "load/plan/row_plan.h"
#include "load/result/threshold.h"
#include "load/template/symbol_table.h"

static void allow_retries(struct planner *planner, struct arrangement *arrangement)
{
    const struct phase *phase = arrangement->phase;
    for (size_t i = 0; !arrangement->may_retry && i < phase->sequence.count; i++)
        planner->uses[phase->sequence.items[i]].may_retry = true;
    for (size_t i = 0; i < phase->once.sequence.count; i++)
        planner->uses[phase->once.sequence.items[i]].may_retry = true;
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
        phase_config_is_usual(config) ? &planner->of_all_ops[config->sequencer] : &own;
    plan_stanzas(planner, config, phase, arrangement);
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
    struct stop_condition *stops = planner_array(planner, count, sizeof *stops);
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
    if (phase->user_stages.count > 0)
        diagnostics_error(planner->diagnostics, throttle->section.position,
                          "a throttle and stages cannot both choose the number of users");
    else if (by_rate &&
             (phase->rate == 0 || phase->rate != phase->final_rate || phase->rate_stages.count > 0))
        diagnostics_error(planner->diagnostics, throttle->section.position,
                          "to walk the rate, a throttle needs a constant one as its ceiling");
}

static struct stages compile_stages(struct planner *planner, const struct stage_config *configs,
                                    size_t count)
{
    struct stage *stages = planner_array(planner, count, sizeof *stages), last = {0};
    for (size_t i = 0; i < count; i++) {
        const struct stage_config *config = &configs[i];
        last = stages[i] = (struct stage){
            last.end_ns, clock_after(last.end_ns, config->over_ns ?: config->hold_ns), last.to,
            GIVEN(config, to) ? config->to : last.to};
    }
    return (struct stages){stages, count};
}

/* Removes the stages, and returns the first level above 0. */
static double flatten(struct stages *stages)
{
    double level = 0;
    for (size_t i = 0; i < stages->count && level == 0; i++)
        level = stages->items[i].to;
    stages->count = 0;
    return level;
}

static void plan_stages(struct planner *planner, const struct phase_config *config,
                        struct phase *phase)
{
    phase->user_stages =
        compile_stages(planner, config->user_stages.items, config->user_stages.count);
    phase->rate_stages =
        compile_stages(planner, config->rate_stages.items, config->rate_stages.count);
    if (config->is_warm_up && phase->user_stages.count > 0)
        phase->users = (unsigned)MIN(flatten(&phase->user_stages), MOST_OPS_IN_FLIGHT);
    if (config->is_warm_up && phase->rate_stages.count > 0)
        phase->rate = phase->final_rate = flatten(&phase->rate_stages);
    if (phase->user_stages.count > 0 && phase_is_paced(phase))
        diagnostics_error(planner->diagnostics, POSITION_OF(config, user_stages),
                          "stages of users cannot have a rate too: give the rate in stages, or "
                          "users as a number");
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
        .ends_stanza_on_failure = config->on_failure == FAILURE_ENDS_STANZA,
        .skips_delays = config->stanzas > 0,
        .users = (unsigned)config->users,
        .user_group = (unsigned)(config - planner->config->phases.items) + config->is_warm_up,
    };
    plan_stages(planner, config, phase);
    plan_ops_and_errors(planner, config, phase);
    if (config->stanzas > 0)
        phase->cycles = MIN(phase->cycles, phase_first_cycle(phase, config->stanzas));
    plan_throttle(planner, &config->throttle, phase);
    if (GIVEN(config, arrivals) && !phase_is_paced(phase) && !config->section.faulty)
        diagnostics_error(planner->diagnostics, POSITION_OF(config, arrivals),
                          "arrivals has no effect without a rate");
    if (phase->rate != phase->final_rate && !config->duration_ns && !config->cycles)
        diagnostics_error(planner->diagnostics, POSITION_OF(config, ramp),
                          "a ramp needs a duration or cycles");
}

/* Setup or teardown, as a phase of one stanza. NULL if there is none. */
static const struct phase *plan_list(struct planner *planner, const struct placed_text *names,
                                     size_t count, struct position position, int role)
{
    if (count == 0)
        return NULL;
    struct phase_config config = {
        .section = {planner->config->phases.items->section.schema, .position = position},
        .op_names = {(struct placed_text *)names, count},
        .users = 1,
    };
    struct phase *phase = planner_array(planner, 1, sizeof *phase);
    *phase = (struct phase){
        .name = role == PHASE_SETUP ? "setup" : "teardown",
        .duration_ns = NEVER,
        .concurrency = 1,
        .role = role,
        .ends_stanza_on_failure = role == PHASE_SETUP,
    };
    plan_ops_and_errors(planner, &config, phase);
    phase->cycles = phase->sequence.count;
    return phase;
}

static bool has_captures(const struct workload *workload, const struct phase *list)
{
    for (size_t i = 0; list && i < list->sequence.count; i++) {
        const struct op *op = &workload->ops.items[list->sequence.items[i]];
        if (list->role == PHASE_SETUP ? op->provides : op->needs)
            return true;
    }
    return false;
}

/* Shards do not talk to each other. So the first prepares the server and cleans up for all, and the
 * others run a setup only to get its captures, and a teardown only to undo what they captured. */
static void leave_lists_to_first_shard(struct workload *workload)
{
    if (!has_captures(workload, workload->setup))
        workload->setup = NULL;
    if (!workload->setup || !has_captures(workload, workload->teardown))
        workload->teardown = NULL;
}

static void add_journeys(struct metric_scopes *names, const struct phase_config *phase)
{
    for (size_t i = 0; i < phase->journeys.count; i++)
        if (phase->journeys.items[i].weight > 0)
            names->journeys.items[names->journeys.count++] = phase->journeys.items[i].name ?: "";
}

/* With the measures, and room for all journeys. */
static struct metric_scopes empty_names(struct planner *planner)
{
    const struct workload_config *config = planner->config;
    const struct symbol_table *symbols = planner->workload->symbols;
    size_t journeys = 0;
    for (size_t i = 0; i < config->phases.count; i++)
        journeys += config->phases.items[i].journeys.count;
    return (struct metric_scopes){
        .ops.items = planner_array(planner, config->ops.count, sizeof(char *)),
        .phases.items = planner_array(planner, config->phases.count, sizeof(char *)),
        .journeys.items = planner_array(planner, journeys, sizeof(char *)),
        .measures = {symbols->measures.items, symbols->measures.count},
    };
}

static void index_ops(struct planner *planner)
{
    struct metric_scopes *names = &planner->names;
    names->ops.count = planner->workload->ops.count;
    for (size_t i = 0; i < names->ops.count; i++)
        names->ops.items[i] = planner->workload->ops.items[i].name ?: "";
    for (size_t i = 0; i < planner->config->ops.count; i++)
        name_map_put(&planner->ops, names->ops.items[i], &planner->config->ops.items[i]);
}

static void index_phases(struct planner *planner)
{
    const struct workload_config *config = planner->config;
    planner->names.phases.count = config->phases.count;
    bool any_recorded = false, any_foreground = false;
    NAME_MAP(seen);
    for (size_t i = 0; i < config->phases.count; i++) {
        const struct phase_config *phase = &config->phases.items[i];
        planner->names.phases.items[i] = phase->name;
        add_journeys(&planner->names, phase);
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
    struct metric_scopes names = empty_names(planner);
    for (size_t i = 0; i < workload->phases.count; i++) {
        const struct phase *phase = &workload->phases.items[i];
        if (workload->finds_max ? phase == last : phase->recorded) {
            names.phases.items[names.phases.count++] = phase->name;
            add_journeys(&names, &planner->config->phases.items[i]);
        }
    }

    bool *runs = planner_array(planner, workload->ops.count, sizeof *runs);
    for (size_t i = 0; i < last->sequence.count; i++)
        runs[last->sequence.items[i]] = true;
    for (size_t i = 0; i < workload->ops.count; i++)
        if (op_is_group(&workload->ops.items[i]))
            runs[i] = runs[workload->ops.items[i].parallel.items[0]];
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

static void plan_thresholds(struct planner *planner, struct load_plan *plan)
{
    const struct load_options *options = plan->options;
    const struct workload_config *config = planner->config;
    size_t count = config->thresholds.count + options->thresholds.count;
    const struct threshold **next = planner_array(planner, count, sizeof(void *));
    struct metric_scopes evaluated = evaluated_names(planner);
    if (plan->replay.reader) {
        evaluated.ops.items = plan_replay_groups(plan, &evaluated.ops.count);
        planner->names = evaluated;
    }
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
    planner.uses = planner_array(&planner, workload->ops.count, sizeof *planner.uses);
    planner.capture_check = capture_check_create(workload, &plan->arena);
    planner.usual_rules =
        error_rules_compile(config->errors.items, config->errors.count, &plan->arena, diagnostics);
    planner.names = empty_names(&planner);
    index_ops(&planner);
    index_phases(&planner);
    plan_groups(&planner);
    workload->setup = plan_list(&planner, config->setup.items, config->setup.count,
                                POSITION_OF(config, setup), PHASE_SETUP);
    workload->teardown = plan_list(&planner, config->teardown.items, config->teardown.count,
                                   POSITION_OF(config, teardown), PHASE_TEARDOWN);

    workload->phases.count = config->phases.count;
    workload->phases.items = planner_array(&planner, config->phases.count, sizeof(struct phase));
    for (size_t i = 0; i < config->phases.count; i++)
        plan_phase(&planner, &config->phases.items[i], &workload->phases.items[i]);
    workload->stops.items = compile_stops(&planner, config->stops.items, config->stops.count, true);
    workload->stops.count = config->stops.count;
    plan_thresholds(&planner, plan);
    check_uses(&planner);
    if (diagnostics->error_count == 0)
        plan_rows(workload, &plan->arena);
    if (workload->shard > 0)
        leave_lists_to_first_shard(workload);
    name_map_release(&planner.ops);
}
