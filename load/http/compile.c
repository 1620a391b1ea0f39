#include "load/http/compile_internal.h"

#include "load/http/grpc_status.h"
#include "load/template/detail.h"
#include "load/template/predicate.h"

const struct template *op_compile_template(struct op_compiler *compiler, const char *text,
                                           enum escaping escaping, struct position position)
{
    if (!text || compiler->diagnostics->past_limit)
        return NULL;
    struct problem problem;
    const struct template *template = template_compile(text, escaping, &compiler->scope, &problem);
    if (!template)
        diagnostics_error(compiler->diagnostics, position, "%s", problem.text);
    return template;
}

static struct probe make_probe(struct script *script, enum probe_kind kind, const char *name)
{
    struct probe probe = {kind, slice_of(name ?: "")};
    script->needs_body |= kind != PROBE_HEADER;
    script->reads_grpc_status |=
        kind == PROBE_HEADER && slice_equals_ignoring_case(probe.name, GRPC_STATUS);
    return probe;
}

/* Checks of the body have only their places in the list to tell them apart. */
static const char *name_check(const struct probe *probe, size_t index, struct arena *arena)
{
    TEXT(name);
    if (probe->kind == PROBE_BODY)
        text_format(&name, "body %zu", index + 1);
    else
        text_add(&name, probe->kind == PROBE_JSON ? SLICE("json ") : SLICE("header "));
    detail_add_name(&name, probe->name);
    return must(arena_string(arena, text_slice(&name)));
}

static void compile_expectations(struct op_compiler *compiler, enum probe_kind kind,
                                 const struct expectation_config *configs, size_t count)
{
    struct script *script = compiler->script;
    for (const struct expectation_config *config = configs; count--; config++) {
        struct expectation *expectation = &script->expectations.items[script->expectations.count++];
        *expectation =
            (struct expectation){make_probe(script, kind, config->name), .regex = config->regex};
        expectation->name =
            name_check(&expectation->probe, (size_t)(config - configs), compiler->scope.arena);
        compiler->scope.is_json_value = kind == PROBE_JSON;
        expectation->equals = op_compile_template(compiler, config->equals, ESCAPE_NOTHING,
                                                  POSITION_OF(config, equals));
        compiler->scope.is_json_value = false;
        expectation->contains = op_compile_template(compiler, config->contains, ESCAPE_NOTHING,
                                                    POSITION_OF(config, contains));
    }
}

static void compile_verify(struct op_compiler *compiler)
{
    const struct verify_config *verify = &compiler->config->verify;
    struct script *script = compiler->script;
    compiler->scope.outlives_user = script->is_daemon;
    script->statuses.items = verify->statuses.items;
    script->statuses.count = verify->statuses.count;
    NEW_ITEMS(compiler->scope.arena, script->expectations,
              verify->headers.count + verify->body.count + verify->json.count);
    compile_expectations(compiler, PROBE_HEADER, verify->headers.items, verify->headers.count);
    compile_expectations(compiler, PROBE_BODY, verify->body.items, verify->body.count);
    compile_expectations(compiler, PROBE_JSON, verify->json.items, verify->json.count);
}

static void compile_captures(struct op_compiler *compiler)
{
    struct script *script = compiler->script;
    NEW_ITEMS(compiler->scope.arena, script->captures, compiler->config->captures.count);
    for (size_t i = 0; i < compiler->config->captures.count; i++) {
        const struct capture_config *config = &compiler->config->captures.items[i];
        struct symbol symbol;
        if (!config->name || !symbol_table_has(compiler->scope.symbols, config->name, &symbol) ||
            symbol.kind != SYMBOL_CAPTURE)
            continue;
        enum probe_kind kind = config->json     ? PROBE_JSON
                               : config->header ? PROBE_HEADER
                                                : PROBE_BODY;
        script->captures.items[script->captures.count++] = (struct capture){
            make_probe(script, kind, config->json ?: config->header), config->regex.pattern,
            symbol.index, .is_needed_first = compiler->scope.is_needed[symbol.index]};
    }
}

static const struct predicate *compile_condition(struct op_compiler *compiler, const char *text,
                                                 struct position position)
{
    struct problem problem;
    const struct predicate *condition =
        text ? predicate_compile(text, &compiler->scope, &problem) : NULL;
    if (text && !condition)
        diagnostics_error(compiler->diagnostics, position, "%s", problem.text);
    return condition;
}

static void compile_script(struct op_compiler *compiler)
{
    const struct op_config *config = compiler->config;
    struct script *script = compiler->script;
    script->is_daemon = config->is_daemon;
    op_compile_request(compiler);
    compile_verify(compiler);
    compile_captures(compiler);
    script->only_if = compile_condition(compiler, config->only_if, POSITION_OF(config, only_if));
    script->repeat_while =
        compile_condition(compiler, config->repeat_while, POSITION_OF(config, repeat_while));
    script->until =
        compile_condition(compiler, config->poll.until, POSITION_OF(&config->poll, until));
    script->needs = compiler->scope.needs;
    script->tables = compiler->scope.tables;
}

static struct op op_of(const struct op_config *config, const struct script *script)
{
    const struct backoff_config *backoff = &config->retries.backoff;
    return (struct op){
        .name = config->name,
        .request = script->request,
        .script = script,
        .repeatable = http_method_is_idempotent(script->request.head.method),
        /* Only in a flow is there an earlier op whose status an `if` could see. */
        .captures = script->captures.count > 0 ||
                    (script->only_if && predicate_reads_status(script->only_if)),
        .delay_ns = config->delay_ns,
        .rate = config->rate,
        .retries = {GIVEN(config, retries) ? (unsigned)config->retries.attempts : 1,
                    backoff->min_ns, backoff->max_ns, backoff->factor},
        .poll_interval_ns = config->poll.interval_ns,
        .poll_timeout_ns = script->until ? config->poll.timeout_ns : 0,
        .daemon_limit = config->is_daemon ? (unsigned)config->daemon.limit : 0,
    };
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
    const struct symbol_table *symbols = symbol_table_create(sources, arena, diagnostics);
    bool *is_needed = must(arena_array(arena, symbols->captures.count, sizeof *is_needed));
    struct op_compiler compiler = {sources, diagnostics,
                                   .scope = {symbols, arena, .is_needed = is_needed}};
    op_compile_flag_headers(&compiler);

    workload->symbols = symbols;
    NEW_ITEMS(arena, workload->ops, sources->ops.count);
    workload->ops.count = sources->ops.count;
    for (size_t i = 0; i < sources->ops.count; i++) {
        reset_scope(&compiler.scope);
        compiler.config = &sources->ops.items[i];
        compiler.script = must(arena_array(arena, 1, sizeof *compiler.script));
        compile_script(&compiler);
        workload->ops.items[i] = op_of(compiler.config, compiler.script);
    }
}

bool op_is_constant(const struct op *op)
{
    return !op->script->varies;
}
