#include "load/plan/settings.h"

#include "base/clock.h"
#include "base/memory.h"
#include "config/value/units.h"
#include "load/request/message.h"
#include "load/util/json_build.h"
#include "load/util/redact.h"

#include <inttypes.h>

static const struct http_request *first_request(const struct workload *workload)
{
    const struct op *op = workload->ops.items;
    while (op_is_group(op))
        op++;
    return op->request;
}

/* The environment may have put a credential anywhere in the path of a file's target. */
static void add_target(struct text *into, const struct load_plan *plan)
{
    struct url url = plan->config.target;
    if (plan->options->file && memmem(plan->source.data, plan->source.size, "$", 1))
        url.target = "/";
    redact_url(into, &url);
}

static const char *multiplexed_protocol(const struct load_plan *plan)
{
    const struct http_target *target = plan->targets.items;
    while (!target->target.is_multiplexed)
        target++;
    return http_version_name(target->endpoint.version);
}

static void add_connections(struct text *into, const struct load_plan *plan,
                            const struct phase *phase)
{
    const struct workload *workload = &plan->workload;
    unsigned connections = (phase->concurrency + workload->depth - 1) / workload->depth;
    if (workload->streams_as_needed) {
        text_format(into, "up to %u %s streams", phase->concurrency, multiplexed_protocol(plan));
        return;
    }
    text_format(into, "%s%u ", phase->elastic ? "up to " : "", connections);
    if (workload_is_multiplexed(workload))
        text_format(into, "%s ", multiplexed_protocol(plan));
    text_format(into, "connection%s", plural(connections));
    if (workload_is_multiplexed(workload))
        text_format(into, " of %u stream%s", workload->depth, plural(workload->depth));
    else if (workload->depth > 1)
        text_format(into, " pipelined %u deep", workload->depth);
}

static void add_pace(struct text *into, const struct workload *workload, const struct phase *phase,
                     const struct phase_config *config)
{
    bool is_search = workload->finds_max && phase == workload_last_phase(workload);
    if (config->stanzas)
        text_format(into, "%" PRIu64 " stanza%s", config->stanzas, plural(config->stanzas));
    else if (phase->cycles != UNLIMITED)
        text_format(into, "%" PRIu64 " op%s", phase->cycles, plural(phase->cycles));
    else if (phase->duration_ns != NEVER)
        text_format(into, "%s%s", is_search ? "A search in trials of " : "",
                    duration_format(phase->duration_ns).text);
    else
        text_add(into, SLICE("until the others end"));
    if (config->rate_stages.count > 0)
        text_format(into, " at a rate in %zu stage%s", config->rate_stages.count,
                    plural(config->rate_stages.count));
    else if (phase->rate != phase->final_rate)
        text_format(into, " from %.10g/s to %.10g/s", phase->rate, phase->final_rate);
    else if (phase->rate > 0)
        text_format(into, " %s %.10g/s", is_search ? "from" : "at", phase->rate);
    if (phase->arrivals == ARRIVALS_POISSON)
        text_add(into, SLICE(" (Poisson)"));
    if (config->users)
        text_format(into, ", %s%" PRIu64 " user%s", config->user_stages.count ? "up to " : "",
                    config->users, plural(config->users));
}

static void announce_url(struct text *into, const struct load_plan *plan)
{
    const struct workload *workload = &plan->workload;
    text_format(into, "%.*s ", SLICE_FORMAT(first_request(workload)->head.method));
    add_target(into, plan);
    text_add(into, SLICE("\n"));
    add_pace(into, workload, workload_last_phase(workload),
             &plan->config.phases.items[plan_main_phase(plan)]);
    if (workload->phases.count > 1)
        text_format(into, " after a warm-up of %s",
                    duration_format(workload->phases.items->duration_ns).text);
    text_add(into, SLICE(", "));
    add_connections(into, plan, workload_last_phase(workload));
    text_add(into, SLICE(", "));
}

static void announce_replay(struct text *into, const struct load_plan *plan)
{
    const struct replay_options *replay = &plan->options->replay;
    const struct phase *phase = workload_last_phase(&plan->workload);
    text_format(into, "Replay of %s on ",
                strcmp(replay->path, "-") ? replay->path : "standard input");
    add_target(into, plan);
    text_format(into, "\n%s at speed %.10g, ", replay->methods, replay->speed);
    if (phase->cycles != UNLIMITED)
        text_format(into, "at most %" PRIu64 " op%s, ", phase->cycles, plural(phase->cycles));
    else if (phase->duration_ns != NEVER)
        text_format(into, "for at most %s, ", duration_format(phase->duration_ns).text);
    add_connections(into, plan, phase);
    text_add(into, SLICE(", "));
}

static void announce_file(struct text *into, const struct load_plan *plan)
{
    const struct workload *workload = &plan->workload;
    text_format(into, "%s on ", plan->options->file);
    add_target(into, plan);
    for (size_t i = 0; i < workload->phases.count; i++) {
        const struct phase *phase = &workload->phases.items[i];
        text_format(into, "\n  %s: ", phase->name);
        add_pace(into, workload, phase, &plan->config.phases.items[i]);
        text_add(into, SLICE(", "));
        add_connections(into, plan, phase);
        text_format(into, "%s%s%s", phase->flow ? ", a flow" : "",
                    phase->background ? ", in the background" : "",
                    phase->recorded ? "" : ", not recorded");
    }
    text_format(into, "\nSeed %" PRIu64 ", ", workload->seed);
}

void settings_announce(struct text *into, const struct load_plan *plan)
{
    const struct workload *workload = &plan->workload;
    if (plan->replay.reader)
        announce_replay(into, plan);
    else
        (plan->options->file ? announce_file : announce_url)(into, plan);
    text_format(into, "%u worker%s\n", workload->workers, plural(workload->workers));
    if (workload->shard_count > 1)
        text_format(into, "Shard %u of %u: the ops and rates are those of all shards together\n",
                    workload->shard, workload->shard_count);
    text_add(into, SLICE("\n"));
}

/* Text that is not UTF-8 becomes null. */
static void put(json_t *object, const char *key, json_t *value)
{
    json_object_set_new(object, key, value ?: json_null());
}

static json_t *count_if(uint64_t count)
{
    return count ? json_count(count) : NULL;
}

static json_t *headers_json(const struct load_options *options)
{
    json_t *json = json_array();
    for (size_t i = 0; i < options->headers.count; i++) {
        TEXT(line);
        redact_field(&line, &options->headers.items[i]);
        json_array_append_new(json, json_string(line.data));
    }
    return json;
}

/* A setting that is not in use is left out, so that a result which predates it still merges. */
static void put_stages(json_t *json, const char *key, const struct stage_config *stages,
                       size_t count)
{
    if (count == 0)
        return;
    json_t *list = json_array();
    for (const struct stage_config *stage = stages; stage < stages + count; stage++)
        json_append(list, stage->hold_ns ? json_pack("{so}", "hold_s", json_seconds(stage->hold_ns))
                                         : json_pack("{sf so}", "to", stage->to, "over_s",
                                                     json_seconds(stage->over_ns)));
    put(json, key, list);
}

static void put_pace(json_t *json, const struct phase_config *phase)
{
    if (phase->users)
        put(json, "users", json_count(phase->users));
    put_stages(json, "user_stages", phase->user_stages.items, phase->user_stages.count);
    put_stages(json, "rate_stages", phase->rate_stages.items, phase->rate_stages.count);
    put(json, "duration_s", json_seconds(phase->duration_ns ?: NEVER));
    put(json, "ops", count_if(phase->cycles));
    put(json, "rate", json_rate(phase->ramp.to));
    put(json, "arrivals",
        json_string(phase->arrivals == SPACED_BY_POISSON ? "poisson" : "constant"));
}

/* As they came out, for the text may leave them to the environment or a flag. */
static json_t *phases_json(const struct workload_config *config)
{
    json_t *phases = json_array();
    for (size_t i = 0; i < config->phases.count; i++) {
        const struct phase_config *phase = &config->phases.items[i];
        json_t *json = json_object();
        put(json, "name", json_string(phase->name));
        put_pace(json, phase);
        put(json, "first_rate", json_rate(phase->ramp.from));
        put(json, "concurrency", count_if(phase->concurrency));
        json_array_append_new(phases, json);
    }
    return phases;
}

static void add_param(struct text *into, const struct load_plan *plan, const char *name,
                      const char *value)
{
    TEXT(text);
    TEXT(exposed);
    redact_workload(&text, text_slice(&plan->source), &exposed);
    redact_param(into, name, value, &exposed);
}

void settings_add_swept_value(struct text *into, const struct load_plan *plan)
{
    const struct load_options *options = plan->options;
    if (plan->sweeps_param)
        add_param(into, plan, options->sweep.name, options->swept_value);
    else
        text_add(into, slice_of(options->swept_value));
}

static void put_param(json_t *set, const char *name, const char *text, const struct text *exposed)
{
    TEXT(value);
    redact_param(&value, name, text, exposed);
    put(set, name, json_string(value.data ?: ""));
}

/* As they came out, but without their paths; see add_target. */
static json_t *targets_json(const struct workload_config *config)
{
    json_t *json = json_object();
    for (size_t i = 0; i < config->targets.count; i++) {
        struct url origin = config->targets.items[i].url;
        origin.target = "";
        TEXT(text);
        redact_url(&text, &origin);
        put(json, config->targets.items[i].name, json_string(text.data));
    }
    return json;
}

static void put_workload(json_t *json, const struct load_plan *plan)
{
    const struct load_options *options = plan->options;
    TEXT(text);
    TEXT(exposed);
    redact_workload(&text, text_slice(&plan->source), &exposed);
    put(json, "workload", json_string(text.data));
    json_t *set = json_object();
    for (size_t i = 0; i < options->assignments.count; i++)
        put_param(set, options->assignments.items[i].name, options->assignments.items[i].text,
                  &exposed);
    if (plan->sweeps_param)
        put_param(set, options->sweep.name, options->swept_value, &exposed);
    put(json, "set", set);
    if (plan->config.targets.count > 0)
        put(json, "targets", targets_json(&plan->config));
    put(json, "phases", phases_json(&plan->config));
}

/* Shards may keep their copies of the log in different folders. */
static json_t *replay_json(const struct replay_options *replay)
{
    return json_pack("{so sf so ss sb ss}", "log", json_text(basename(replay->path)), "speed",
                     replay->speed, "max_gap_s", json_seconds(replay->longest_gap_ns), "methods",
                     replay->methods, "host", replay->keeps_host, "group_by",
                     replay->grouping == GROUP_BY_PATH ? "path" : "route");
}

/* What a shard works out for itself is left out. */
static void put_connections(json_t *json, const struct load_plan *plan)
{
    const struct workload *workload = &plan->workload;
    const struct phase *phase = workload_last_phase(workload);
    bool h2 = workload_is_multiplexed(workload), is_whole = workload->shard_count == 1;
    uint64_t concurrency = is_whole && !phase->elastic
                               ? phase->concurrency
                               : plan->config.phases.items[plan_main_phase(plan)].concurrency;
    put(json, "keepalive",
        json_boolean(workload->keeps_alive && !first_request(workload)->head.closes));
    if (plan->config.redirects)
        put(json, "redirects", json_count(plan->config.redirects));
    if (plan->config.is_compressed)
        put(json, "compressed", json_true());
    put(json, "insecure", json_boolean(!plan->config.tls.verify));
    put(json, "workers", count_if(is_whole ? workload->workers : 0));
    put(json, "connections", count_if((concurrency + workload->depth - 1) / workload->depth));
    put(json, "protocol", json_string(http_version_name(plan->targets.items->endpoint.version)));
    put(json, "streams", count_if(h2 && !workload->streams_as_needed ? workload->depth : 0));
    put(json, "pipeline", count_if(h2 ? 0 : workload->depth));
}

static void put_limits(json_t *json, const struct load_plan *plan)
{
    const struct workload *workload = &plan->workload;
    const struct load_options *options = plan->options;
    json_t *thresholds = json_array();
    for (size_t i = 0; i < options->thresholds.count; i++)
        json_array_append_new(thresholds, json_string(options->thresholds.items[i]));
    put(json, "warmup_s", json_seconds(options->warmup_ns));
    put(json, "grace_s", json_seconds(workload->grace_ns));
    put(json, "timeout_s", json_seconds(workload->timeout_ns));
    put(json, "deadline_s", json_seconds(workload->deadline_ns));
    put(json, "thresholds", thresholds);
    put(json, "find_max", json_boolean(workload->finds_max));
    put(json, "seed", json_count(workload->seed));
    put(json, "shard",
        options->shard.count ? json_sprintf("%u/%u", workload->shard, workload->shard_count)
                             : NULL);
    put(json, "start_at", json_seconds(workload->start_at_ns ?: NEVER));
}

json_t *settings_json(const struct load_plan *plan)
{
    json_t *json = must(json_object());
    TEXT(url);
    add_target(&url, plan);
    put(json, "url", json_string(url.data));
    put(json, "headers", headers_json(plan->options));
    if (plan->options->file) {
        put_workload(json, plan);
    } else if (plan->replay.reader) {
        put(json, "replay", replay_json(&plan->options->replay));
        put_pace(json, plan->config.phases.items);
    } else {
        const struct http_request *request = first_request(&plan->workload);
        put(json, "method", json_stringn(request->head.method.data, request->head.method.size));
        put(json, "body_bytes", json_count(request->body.size));
        put_pace(json, &plan->config.phases.items[plan_main_phase(plan)]);
    }
    put_connections(json, plan);
    put_limits(json, plan);
    return json;
}
