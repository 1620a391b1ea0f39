#include "load/compile/compile_internal.h"

#include "load/compile/compile_grpc.h"
#include "load/http/driver.h"
#include "load/script/detail.h"
#include "load/script/grpc_status.h"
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
    else if (*problem.text)
        diagnostics_warning(compiler->diagnostics, position, "%s", problem.text);
    return template;
}

struct probe op_compile_probe(struct script *script, enum probe_kind kind, const char *name)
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

void op_compile_expectations(struct op_compiler *compiler, enum probe_kind kind,
                             const struct expectation_config *configs, size_t count)
{
    struct script *script = compiler->script;
    for (const struct expectation_config *config = configs; count--; config++) {
        struct expectation *expectation = &script->expectations.items[script->expectations.count++];
        *expectation = (struct expectation){op_compile_probe(script, kind, config->name),
                                            .regex = config->regex};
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
    op_compile_expectations(compiler, PROBE_HEADER, verify->headers.items, verify->headers.count);
    op_compile_expectations(compiler, PROBE_BODY, verify->body.items, verify->body.count);
    op_compile_expectations(compiler, PROBE_JSON, verify->json.items, verify->json.count);
}

const struct predicate *op_compile_condition(struct op_compiler *compiler, const char *text,
                                             struct position position)
{
    struct problem problem;
    const struct predicate *condition =
        text ? predicate_compile(text, &compiler->scope, &problem) : NULL;
    if (text && !condition)
        diagnostics_error(compiler->diagnostics, position, "%s", problem.text);
    return condition;
}

void op_compile_begin(struct op_compiler *compiler, struct op *op)
{
    compiler->script = must(arena_array(compiler->scope.arena, 1, sizeof *compiler->script));
    compiler->script->is_daemon = compiler->config->is_daemon;
    compiler->target = 0;
    op_compile_bindings(compiler, op);
}

void op_compile_end(struct op_compiler *compiler, struct op *op)
{
    const struct op_config *config = compiler->config;
    struct script *script = compiler->script;
    compile_verify(compiler);
    op_compile_captures(compiler, op);
    op_compile_measures(compiler, op);
    script->until =
        op_compile_condition(compiler, config->poll.until, POSITION_OF(&config->poll, until));
    script->needs = compiler->scope.needs;

    op->target = compiler->target;
    op->script = script;
    op->request = &script->request;
    op->needs_flow = script->captures.count > 0;
}

static void compile_stream(struct op_compiler *compiler, struct op *op)
{
    const struct stream_config *stream = &compiler->config->stream;
    compiler->script->stream = stream;
    /* The workload's timeout is meant for answers that end by themselves. */
    if (stream->duration_ns && !op->timeout_ns)
        op->timeout_ns = clock_after(stream->duration_ns, 5 * SECOND);
    else if (stream->duration_ns && stream->duration_ns >= op->timeout_ns)
        diagnostics_error(compiler->diagnostics, POSITION_OF(stream, duration_ns),
                          "the op would time out first: duration must be below its timeout");
}

static void compile_http(struct op_compiler *compiler, struct op *op)
{
    op_compile_begin(compiler, op);
    op_compile_request(compiler);
    if (GIVEN(compiler->config, stream))
        compile_stream(compiler, op);
    op_compile_end(compiler, op);
    op->driver = &http_driver;
}

/* An op goes to the first driver whose key it has. The last takes all other ops. */
static const struct {
    size_t key; /* its member's offset in struct op_config */
    void (*compile)(struct op_compiler *compiler, struct op *op);
} drivers[] = {
    {offsetof(struct op_config, grpc), op_compile_grpc},
    {offsetof(struct op_config, websocket), op_compile_websocket},
    {offsetof(struct op_config, path), compile_http},
};

void op_compile(struct op_compiler *compiler, struct op *op)
{
    const struct op_config *config = compiler->config;
    size_t row = 0;
    while (row + 1 < COUNT_OF(drivers) &&
           !section_given(&config->section, (const char *)config + drivers[row].key))
        row++;
    drivers[row].compile(compiler, op);
}

bool http_op_is_constant(const struct op *op)
{
    const struct script *script = op->script;
    return !script->varies;
}
