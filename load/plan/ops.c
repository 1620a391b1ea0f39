#include "load/plan/ops.h"

#include "base/memory.h"
#include "load/template/predicate.h"
#include "load/template/rows.h"

static struct delay_plan plan_delay(const struct op_config *config)
{
    const struct delay_config *delay = &config->delay;
    if (!GIVEN(config, delay))
        return (struct delay_plan){.min_ns = config->delay_ns, .max_ns = config->delay_ns};
    return (struct delay_plan){delay->min_ns, GIVEN(delay, max_ns) ? delay->max_ns : NEVER,
                               delay->mean_ns, .is_exponential = GIVEN(delay, mean_ns)};
}

static void compile_op(struct op_compiler *compiler, struct op *op)
{
    const struct op_config *config = compiler->config;
    const struct backoff_config *backoff = &config->retries.backoff;
    *op = (struct op){
        .name = config->name,
        .delay = plan_delay(config),
        .skip_chance = 1 - config->chance,
        .timeout_ns = config->timeout_ns,
        .rate = config->rate,
        .retries = {GIVEN(config, retries) ? (unsigned)config->retries.attempts : 1,
                    {backoff->min_ns, backoff->max_ns, backoff->factor, JITTER_BELOW}},
        .poll_interval_ns = config->poll.interval_ns,
        .poll_timeout_ns = config->poll.until ? config->poll.timeout_ns : 0,
        .daemon_limit = config->is_daemon ? (unsigned)config->daemon.limit : 0,
    };
    if (GIVEN(config, parallel))
        op->needs_flow = true;
    else
        op_compile(compiler, op);
    op->only_if = op_compile_condition(compiler, config->only_if, POSITION_OF(config, only_if));
    op->repeat_while =
        op_compile_condition(compiler, config->repeat_while, POSITION_OF(config, repeat_while));
    op->needs = compiler->scope.needs;
    op->tables = compiler->scope.tables;
    /* Only in a flow is there an earlier op to pause after, or whose status an `if` could see. */
    op->needs_flow |= op->delay.max_ns > 0 || (op->only_if && predicate_reads_status(op->only_if));
    /* So too for a name of another op's `let`, and for a row that the stanza's ops must share. */
    op->needs_flow |=
        compiler->scope.looks_back || rows_are_unique(compiler->scope.symbols, op->tables);
}

/* An empty scope for the next op. */
static void reset_scope(struct template_scope *scope)
{
    for (const struct symbol_use *need = scope->needs; need; need = need->next)
        scope->is_needed[need->index] = false;
    *scope = (struct template_scope){scope->symbols, scope->arena, .is_needed = scope->is_needed};
}

void ops_compile(const struct op_sources *sources, struct workload *workload, struct arena *arena,
                 struct diagnostics *diagnostics)
{
    const struct symbol_table *symbols = symbol_table_create(&sources->names, arena, diagnostics);
    bool *is_needed = must(arena_array(arena, symbols->captures.count, sizeof *is_needed));
    struct op_compiler compiler = {sources, diagnostics,
                                   .scope = {symbols, arena, .is_needed = is_needed}};
    op_compile_flag_headers(&compiler);

    workload->symbols = symbols;
    workload->capture_count = symbols->captures.count;
    workload->ops.count = sources->names.ops.count;
    workload->ops.items = must(arena_array(arena, workload->ops.count, sizeof(struct op)));
    for (size_t i = 0; i < workload->ops.count; i++) {
        reset_scope(&compiler.scope);
        compiler.config = &sources->names.ops.items[i];
        compile_op(&compiler, &workload->ops.items[i]);
    }
}
