/* Lays the flags over a config. */
#include "load/plan/plan_internal.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"
#include "config/value/suggest.h"
#include "load/compile/compile.h"
#include "load/http/framing.h"

#define USUAL_DURATION_NS (10 * SECOND)
#define USUAL_TRIAL_NS (2 * SECOND)

enum { USUAL_FIRST_RATE = 100, SEED_OF_SHARDS = 1, USUAL_REDIRECTS = 20 };

static int assign(struct workload_config *config, const struct assignment *assignment,
                  const char *flag, struct problem *problem)
{
    struct suggestion suggestion = {.word = assignment->name};
    for (size_t i = 0; i < config->params.count; i++) {
        struct named_text *param = &config->params.items[i];
        if (strcmp(param->name ?: "", assignment->name) == 0) {
            param->text = assignment->text;
            return 0;
        }
        suggestion_offer(&suggestion, param->name ?: "");
    }
    return problem_set(problem, -EINVAL, "%s: the workload has no param \"%.100s\"%s%s%s", flag,
                       assignment->name, suggestion.best ? "; did you mean \"" : "",
                       suggestion.best ?: "", suggestion.best ? "\"?" : "");
}

/* How much load the flags ask of the main phase. Each is 0 to leave the phase's own. */
struct load_level {
    double rate;
    uint64_t users;
};

static int parse_swept(const struct value_type *type, const struct load_options *options,
                       void *into, struct problem *problem)
{
    struct problem why;
    if (type->parse(type, &(struct value_source){options->swept_value, .problem = &why}, into) < 0)
        return problem_set(problem, -EINVAL, "--sweep %s: %s", options->sweep.name, why.text);
    return 0;
}

/* A param that is called rate or users is meant before the load. */
static int apply_swept_value(struct load_plan *plan, struct load_level *level,
                             struct problem *problem)
{
    const struct load_options *options = plan->options;
    const char *name = options->sweep.name;
    int result =
        assign(&plan->config, &(struct assignment){name, options->swept_value}, "--sweep", problem);
    bool is_rate = strcmp(name, "rate") == 0, is_users = strcmp(name, "users") == 0;
    plan->sweeps_param = result == 0;
    if (plan->sweeps_param || (options->file && !is_rate && !is_users))
        return result;
    TRY(plan_check_swept_level(options, problem));
    return is_rate
               ? parse_swept(&value_rate, options, &level->rate, problem)
               : parse_swept(VALUE_COUNT(1, MOST_OPS_IN_FLIGHT), options, &level->users, problem);
}

static int add_url_op(struct load_plan *plan, struct diagnostics *diagnostics,
                      struct problem *problem)
{
    const struct load_options *options = plan->options;
    struct op_config *op =
        workload_config_add_op(&plan->config, "request", &plan->arena, diagnostics);
    op->method = options->method;
    if (options->body)
        op->fixed_body = slice_of(options->body);
    if (!options->body_file)
        return 0;
    struct problem why;
    if (!body_file_open(&plan->files, options->body_file, &why))
        return problem_set(problem, -EINVAL, "--body-file: cannot read %s: %s", options->body_file,
                           why.text);
    op->body_file = options->body_file;
    return 0;
}

static int check_headers(const struct load_plan *plan, struct problem *problem)
{
    for (size_t i = 0; i < plan->options->headers.count; i++) {
        const struct http_field *field = &plan->options->headers.items[i];
        const char *refusal = is_framing(field) ? framing_check(field, &plan->config) : NULL;
        if (field->known == HTTP_HOST && !memchr(field->value.data, '{', field->value.size) &&
            !http_authority_is_valid(field->value))
            refusal = "is not a host with an optional port";
        if (refusal)
            return problem_set(problem, -EINVAL, "-H: %.*s %s", SLICE_FORMAT(field->name), refusal);
    }
    return 0;
}

static void apply_protocol(struct workload_config *config, const struct load_options *options)
{
    if (options->h2 || options->h3)
        config->protocol = options->h3 ? SPEAKS_H3 : SPEAKS_H2;
    config->streams = options->streams ?: config->streams;
    config->pipeline = options->pipeline ?: config->pipeline;
    if (options->follows_redirects)
        config->redirects = config->redirects ?: USUAL_REDIRECTS;
    config->is_compressed |= options->is_compressed;
    config->sources = options->sources;
    config->keeps_alive &= !options->no_keepalive;
    config->tls.verify &= !options->tls.insecure;
    config->tls.ca = options->tls.ca_file ?: config->tls.ca;
    if (options->tls.identity.certificate_file) {
        config->tls.cert = options->tls.identity.certificate_file;
        config->tls.key = NULL;
    }
    config->tls.key = options->tls.identity.key_file ?: config->tls.key;
}

static void apply_limits(struct workload_config *config, const struct arguments *arguments)
{
    const struct load_options *options = arguments->options;
    if (flag_given(arguments, "timeout"))
        config->timeout_ns = options->timeout_ns;
    if (flag_given(arguments, "deadline"))
        config->deadline_ns = options->deadline_ns;
    if (flag_given(arguments, "grace"))
        config->grace_ns = options->grace_ns;
    if (flag_given(arguments, "seed"))
        config->seed = options->seed;
    else if (!GIVEN(config, seed))
        config->seed =
            options->shard.count ? SEED_OF_SHARDS : random_below(thread_random(), UINT32_MAX);
}

/* A constant level takes the place of stages, and lasts as long as they would have. */
static void apply_level(struct phase_config *phase, struct load_level level, uint64_t concurrency)
{
    if (level.rate > 0) {
        phase->ramp.from = phase->ramp.to = level.rate;
        phase->rate_stages.count = phase->user_stages.count = 0;
    }
    if (level.users || (concurrency && phase->users)) {
        phase->users = level.users ?: concurrency;
        phase->user_stages.count = phase->concurrency = 0;
    } else if (concurrency) {
        phase->concurrency = concurrency;
    }
}

static void apply_to_phase(struct phase_config *phase, const struct arguments *arguments)
{
    const struct load_options *options = arguments->options;
    if (options->cycles || flag_given(arguments, "duration")) {
        phase->cycles = options->cycles;
        phase->duration_ns = options->cycles ? 0 : options->duration_ns;
    }
    if (flag_given(arguments, "arrivals"))
        phase->arrivals = options->arrivals == ARRIVALS_POISSON ? SPACED_BY_POISSON : SPACED_EVENLY;
    if (options->finds_max) {
        phase->cycles = phase->rate_stages.count = phase->user_stages.count = 0;
        phase->duration_ns = phase->duration_ns ?: USUAL_TRIAL_NS;
        phase->ramp.from = phase->ramp.to =
            phase->ramp.from > 0 ? phase->ramp.from : USUAL_FIRST_RATE;
    }
}

static void fill_in_phases(struct load_plan *plan)
{
    size_t count = plan->config.phases.count;
    for (size_t i = 0; i < count; i++) {
        struct phase_config *phase = &plan->config.phases.items[i];
        char digits[DECIMAL_SIZE];
        struct slice numbered =
            ARENA_JOIN(&plan->arena, SLICE("phase"), slice_from_number(digits, i + 1));
        if (!phase->name)
            phase->name = count == 1 ? "main" : must(arena_string(&plan->arena, numbered));
        if (!phase->cycles && !phase->duration_ns && !phase->background &&
            !plan->options->replay.path)
            phase->duration_ns = USUAL_DURATION_NS;
    }
}

/* A copy of the main phase, just before it. */
static void add_warmup(struct load_plan *plan)
{
    size_t at = plan_main_phase(plan), count = plan->config.phases.count;
    struct phase_config *phases = must(arena_array(&plan->arena, count + 1, sizeof *phases));
    for (size_t i = 0; i <= count; i++)
        phases[i] = plan->config.phases.items[i > at ? i - 1 : i];
    plan->config.phases.items = phases;
    plan->config.phases.count++;

    struct phase_config *warmup = &phases[at];
    warmup->section = (struct section){warmup->section.schema, .position.source = "--warmup"};
    warmup->name = "warmup";
    warmup->duration_ns = plan->options->warmup_ns;
    warmup->cycles = warmup->stops.count = 0;
    warmup->recorded = false;
    warmup->is_warm_up = true;
    if (warmup->ramp.from > 0)
        warmup->ramp.to = warmup->ramp.from;
}

/* One user goes through each phase, with no pause. So few ops say nothing of the file's thresholds.
 */
static void reduce_for_trace(struct workload_config *config, uint64_t stanzas)
{
    config->streams = config->pipeline = config->thresholds.count = 0;
    for (size_t i = 0; i < config->phases.count; i++) {
        struct phase_config *phase = &config->phases.items[i];
        phase->stanzas = stanzas;
        phase->duration_ns = 0;
        phase->users = phase->users > 0;
        phase->concurrency = !phase->users;
        phase->user_stages.count = phase->rate_stages.count = 0;
        phase->rate = phase->ramp.from = phase->ramp.to = phase->throttle.most_failed = 0;
        phase->arrivals = SPACED_EVENLY;
        phase->background = false;
    }
}

static void check_protocol(const struct workload_config *config, struct diagnostics *diagnostics)
{
    bool has_streams = workload_config_is_multiplexed(config);
    if (config->streams && !has_streams)
        diagnostics_error(diagnostics, POSITION_OF(config, streams),
                          "streams has no effect without protocol: h2 or h3");
    if (config->pipeline && has_streams)
        diagnostics_error(diagnostics, POSITION_OF(config, pipeline),
                          "pipeline has no effect with HTTP/2 or HTTP/3; use streams");
    if (MAX(config->streams, config->pipeline) > 1 && !config->keeps_alive)
        diagnostics_error(diagnostics, POSITION_OF(config, keeps_alive),
                          "streams and pipeline share connections, which needs keepalive");
}

static int take_url(struct load_plan *plan, const char *text, struct problem *problem)
{
    const char *url = target_url_as_http(text, &plan->arena);
    if (url != text && !plan->options->file)
        return problem_set(problem, -EINVAL,
                           "a WebSocket needs a workload that says what to send: give -f FILE, "
                           "with ops such as {websocket: {connect: /ws, send: hi, expect: hi}}");
    if (!plan->options->file && file_is_workload(text))
        return problem_set(problem, -EINVAL, "%.300s is a workload, not a URL: put -f before it",
                           text);
    uint64_t port;
    if (slice_to_number(slice_of(text), &port))
        return problem_set(problem, -EINVAL, "a URL needs a host, as in 127.0.0.1:%.20s", text);
    return url_parse(slice_of(url), &plan->arena, &plan->config.target, problem);
}

int plan_apply_flags(struct load_plan *plan, const struct arguments *arguments,
                     struct diagnostics *diagnostics, struct problem *problem)
{
    const struct load_options *options = plan->options;
    struct workload_config *config = &plan->config;
    if (arguments->operands.count > 0)
        TRY(take_url(plan, arguments->operands.items[0], problem));
    for (size_t i = 0; i < options->assignments.count; i++)
        TRY(assign(config, &options->assignments.items[i], "--set", problem));
    struct load_level level = {options->rate, options->users};
    if (options->swept_value)
        TRY(apply_swept_value(plan, &level, problem));
    if (!options->file)
        TRY(add_url_op(plan, diagnostics, problem));
    plan->replay.methods_are_chosen = flag_given(arguments, "replay-methods");
    apply_protocol(config, options);
    TRY(check_headers(plan, problem));
    apply_limits(config, arguments);
    struct phase_config *main = &config->phases.items[plan_main_phase(plan)];
    apply_level(main, level, options->connections * (config->streams ?: config->pipeline ?: 1));
    apply_to_phase(main, arguments);
    fill_in_phases(plan);
    if (options->warmup_ns > 0 && !options->trace)
        add_warmup(plan);
    TRY(plan_check_together(plan, problem));
    check_protocol(config, diagnostics);
    if (options->trace)
        reduce_for_trace(config, options->trace);
    return 0;
}
