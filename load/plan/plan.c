#include "load/plan/plan_internal.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/strings/encoding.h"
#include "config/value/name_map.h"
#include "load/data/table.h"
#include "load/plan/ops.h"
#include "load/plan/replay_plan.h"
#include "load/plan/targets.h"

#include <stdlib.h>

static void collect_params(struct load_plan *plan, struct symbol_sources *sources)
{
    struct op_param *params =
        must(arena_array(&plan->arena, plan->config.params.count, sizeof *params));
    sources->params.items = params;
    for (size_t i = 0; i < plan->config.params.count; i++) {
        const struct named_text *param = &plan->config.params.items[i];
        if (param->name)
            params[sources->params.count++] = (struct op_param){param->name, param->text ?: ""};
    }
}

static void read_tables(struct load_plan *plan, struct symbol_sources *sources,
                        struct diagnostics *diagnostics)
{
    struct op_table *tables =
        must(arena_array(&plan->arena, plan->config.tables.count, sizeof *tables));
    sources->tables.items = tables;
    for (size_t i = 0; i < plan->config.tables.count; i++) {
        const struct table_config *table = &plan->config.tables.items[i];
        if (table->name)
            tables[sources->tables.count++] = (struct op_table){
                table->name, table->file ? data_read(table->file, &plan->arena, diagnostics) : NULL,
                .per = table->per, .order = table->order};
    }
}

/* The environment is where a workload's credentials belong, so all that it takes from there is
 * treated as one. */
static void collect_secrets(struct load_plan *plan, struct symbol_sources *sources)
{
    TEXT(secrets); /* an array of slices */
    NAME_MAP(seen);
    TEXT(yaml);
    IGNORE(encoding_decode(text_slice(&plan->source), &yaml));
    for (const char *at = yaml.data; (at = strstr(at, "${"));) {
        at += strlen("${");
        struct slice name = {at, strcspn(at, ":}$")};
        const char *variable = must(arena_string(&seen.arena, name)), *value = getenv(variable);
        if (value && !name_map_put(&seen, variable, value)) {
            struct slice secret = slice_of(value);
            text_add(&secrets, (struct slice){(const char *)&secret, sizeof secret});
        }
    }
    struct slice kept = ARENA_JOIN(&plan->arena, text_slice(&secrets));
    sources->secrets.items = must(secrets.failed ? NULL : (void *)kept.data);
    sources->secrets.count = kept.size / sizeof(struct slice);
}

static void plan_ops(struct load_plan *plan, struct diagnostics *diagnostics)
{
    static const struct url unknown = {.authority = "", .target = "/"};
    const struct workload_config *config = &plan->config;
    bool has_target = config->target.authority && config->target.target;
    if (!has_target && !GIVEN(config, target))
        diagnostics_error(diagnostics, config->section.position, "the key \"target\" is missing");
    struct op_sources sources = {
        .names.ops = {config->ops.items, config->ops.count},
        .target = has_target ? &config->target : &unknown,
        .headers = {config->headers.items, config->headers.count},
        .flag_headers = {plan->options->headers.items, plan->options->headers.count},
        .keeps_alive = config->keeps_alive,
        .named_targets = {config->targets.items, config->targets.count},
        .files = &plan->files,
        .redirects = (unsigned)config->redirects,
        .is_compressed = config->is_compressed,
        .ignores_cookies = GIVEN(config, keeps_cookies) && !config->keeps_cookies,
    };
    collect_secrets(plan, &sources.names);
    collect_params(plan, &sources.names);
    read_tables(plan, &sources.names, diagnostics);
    ops_compile(&sources, &plan->workload, &plan->arena, diagnostics);
}

static struct workload bare_workload(const struct workload_config *config,
                                     const struct load_options *options)
{
    return (struct workload){
        .keeps_alive = config->keeps_alive,
        .seed = config->seed,
        .timeout_ns = config->timeout_ns,
        .deadline_ns = config->deadline_ns,
        .grace_ns = config->grace_ns,
        .shard = options->shard.index,
        .shard_count = options->shard.count ?: 1,
        .start_at_ns = options->start_at_ns,
        .finds_max = options->finds_max,
        .tracing = options->tracing,
        .io = options->io,
        .admin = options->admin.enabled ? &options->admin.location : NULL,
    };
}

static bool read_config(struct load_plan *plan, struct diagnostics *diagnostics)
{
    const char *path = plan->options->file;
    workload_config_init(&plan->config, path ?: "weft load", &plan->arena, diagnostics);
    return !path || (document_read(path, &plan->source, diagnostics) &&
                     workload_config_parse(&plan->config, text_slice(&plan->source), &plan->arena,
                                           diagnostics));
}

int plan_make(struct load_plan *plan, const struct arguments *arguments,
              struct diagnostics *diagnostics, struct problem *problem)
{
    plan->options = arguments->options;
    TRY(plan_check_flags(arguments, problem));
    if (!read_config(plan, diagnostics))
        return 0;
    TRY(plan_apply_flags(plan, arguments, diagnostics, problem));
    plan->workload = bare_workload(&plan->config, plan->options);
    TRY(plan_targets(plan, diagnostics, problem));
    plan_ops(plan, diagnostics);
    if (plan->options->replay.path)
        TRY(plan_open_replay(plan, problem));
    plan_phases(plan, diagnostics);
    /* The op of a URL has no other use for its script, and is quicker without. */
    if (!plan->options->file && http_op_is_constant(plan->workload.ops.items))
        plan->workload.ops.items->script = NULL;
    if (plan->replay.reader)
        plan_replay(plan);
    return plan_connections(plan, problem);
}

void plan_release(struct load_plan *plan)
{
    plan_release_targets(plan);
    if (plan->replay.reader)
        log_reader_close(plan->replay.reader);
    text_release(&plan->source);
    body_files_close(&plan->files);
    arena_release(&plan->arena);
}

static void reduce_to_one_op(struct workload *workload, size_t kept)
{
    struct phase *phase = workload->phases.items += kept;
    if (phase->replay)
        phase->sequence.count = 1;
    *phase = (struct phase){
        phase->name,          .sequence = phase->sequence,
        .duration_ns = NEVER, .cycles = workload->shard + 1, /* so that one is this shard's */
        .concurrency = 1,     .recorded = true};
    workload->phases.count = workload->workers = 1;
    workload->finds_max = false;
}

void plan_resolve(struct load_plan *plan)
{
    if (!plan_resolve_targets(plan))
        reduce_to_one_op(&plan->workload, plan_main_phase(plan));
}
