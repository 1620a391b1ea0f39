#include "load/op_compile.h"

#include "base/file.h"
#include "base/memory.h"
#include "load/detail.h"
#include "load/framing.h"
#include "load/grpc_status.h"
#include "load/predicate.h"
#include "load/script_parts.h"

#include <strings.h>

struct compiler {
    const struct op_sources *sources;
    struct mistakes *mistakes;
    struct template_scope scope;
    const struct op_config *config;
    struct script *script;
    const struct flag_header *flag_headers; /* one for each in the sources */
    bool framing_is_refused;                /* for an earlier op */
};

struct flag_header {
    struct header_config config;
    const struct template *literal; /* NULL if its value is a template */
};

static const struct position flag_position = {.source = "-H"};

#define NEW_ITEMS(arena, array, most) \
    ((array).items = must(arena_array(arena, most, sizeof *(array).items)))

static const struct template *compile(struct compiler *compiler, const char *text,
                                      enum escaping escaping, struct position position)
{
    if (!text || compiler->mistakes->past_limit)
        return NULL;
    struct problem problem;
    const struct template *template = template_compile(text, escaping, &compiler->scope, &problem);
    if (!template)
        mistakes_add(compiler->mistakes, position, "%s", problem.text);
    return template;
}

static void compile_path(struct compiler *compiler)
{
    const struct op_config *config = compiler->config;
    struct script *script = compiler->script;
    script->target = compiler->sources->target;
    script->base_query = script->request.head.target = slice_of(script->target->target);
    script->base_path = slice_split(&script->base_query, '?');
    script->path = compile(compiler, config->path, ESCAPE_URL, POSITION_OF(config, path));
}

static const struct header_config *find_header(const struct header_config *headers, size_t count,
                                               const char *name)
{
    for (size_t i = 0; name && i < count; i++)
        if (headers[i].name && strcasecmp(headers[i].name, name) == 0)
            return &headers[i];
    return NULL;
}

/* The one in force: that of -H, the op's own, or the workload's. */
static const struct header_config *header_named(const struct compiler *compiler, const char *name)
{
    const struct op_sources *sources = compiler->sources;
    const struct op_config *config = compiler->config;
    for (size_t i = 0; name && i < sources->flag_headers.count; i++)
        if (strcasecmp(compiler->flag_headers[i].config.name, name) == 0)
            return &compiler->flag_headers[i].config;
    return find_header(config->headers.items, config->headers.count, name)
               ?: find_header(sources->headers.items, sources->headers.count, name);
}

static bool is_among(const struct header_config *header, const struct header_config *headers,
                     size_t count)
{
    return (uintptr_t)header - (uintptr_t)headers < count * sizeof *headers;
}

static void add_field(struct compiler *compiler, const struct header_config *header,
                      const struct template *literal, bool may_be_empty)
{
    const struct template *value =
        literal ?: compile(compiler, header->value, ESCAPE_HEADER, POSITION_OF(header, value));
    if (value && header->name)
        compiler->script->fields.items[compiler->script->fields.count++] = (struct field_template){
            http_field_of(slice_of(header->name), (struct slice){0}), value, may_be_empty};
}

static void add_fields(struct compiler *compiler, const struct header_config *headers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!headers[i].name || is_among(header_named(compiler, headers[i].name), headers, count))
            add_field(compiler, &headers[i], NULL, false);
}

static void compile_headers(struct compiler *compiler)
{
    const struct op_sources *sources = compiler->sources;
    const struct op_config *config = compiler->config;
    NEW_ITEMS(compiler->scope.arena, compiler->script->fields,
              sources->flag_headers.count + sources->headers.count + config->headers.count);
    for (size_t i = 0; i < sources->flag_headers.count; i++) {
        const struct flag_header *header = &compiler->flag_headers[i];
        if (!is_framing(&sources->flag_headers.items[i]))
            add_field(compiler, &header->config, header->literal, true);
    }
    add_fields(compiler, sources->headers.items, sources->headers.count);
    add_fields(compiler, config->headers.items, config->headers.count);
}

static void apply_framing(struct compiler *compiler)
{
    const struct op_sources *sources = compiler->sources;
    for (size_t i = 0; i < sources->flag_headers.count && !compiler->framing_is_refused; i++) {
        const struct http_field *field = &sources->flag_headers.items[i];
        const char *refusal = is_framing(field) ? framing_apply(field, &compiler->script->request,
                                                                compiler->script->body)
                                                : NULL;
        if (refusal)
            mistakes_add(compiler->mistakes, flag_position, "%.*s %s", SLICE_FORMAT(field->name),
                         refusal);
        compiler->framing_is_refused = refusal;
    }
}

static enum escaping escaping_of_body(const struct compiler *compiler)
{
    const struct header_config *header = header_named(compiler, "Content-Type");
    const char *type = header && header->value ? header->value : "", *body = compiler->config->body;
    body += strspn(body, " \t\r\n");
    bool looks_like_json = *body == '[' || (*body == '{' && strspn(body, "{") != 2);
    if (looks_like_json || strcasestr(type, "json"))
        return ESCAPE_JSON;
    if (strcasestr(type, "x-www-form-urlencoded"))
        return ESCAPE_FORM;
    return strcasestr(type, "xml") || strcasestr(type, "html") ? ESCAPE_XML : ESCAPE_NOTHING;
}

static void read_body_file(struct compiler *compiler)
{
    const struct op_config *config = compiler->config;
    TEXT(body);
    struct problem why;
    if (file_read_input(config->body_file, BODY_LIMIT_MIB, &body, &why) < 0)
        mistakes_add(compiler->mistakes, POSITION_OF(config, body_file), "cannot read %s: %s",
                     config->body_file, why.text);
    compiler->script->request.body =
        (struct slice){must(arena_string(compiler->scope.arena, text_slice(&body))), body.size};
}

/* Whether a request with that method states its length even if it has no body. */
static bool expects_body(const char *method)
{
    return strcmp(method, "POST") == 0 || strcmp(method, "PUT") == 0 ||
           strcmp(method, "PATCH") == 0;
}

static void compile_request(struct compiler *compiler)
{
    const struct op_config *config = compiler->config;
    struct request *request = &compiler->script->request;
    bool has_body = config->body || config->body_file || config->fixed_body.data;
    const char *method = config->method ?: has_body ? "POST" : "GET";
    request->head = (struct http_head){.method = slice_of(method),
                                       .authority = slice_of(compiler->sources->target->authority),
                                       .closes = !compiler->sources->keeps_alive};
    request->body = config->fixed_body;
    compile_path(compiler);
    compile_headers(compiler);
    if (config->body)
        compiler->script->body =
            compile(compiler, config->body, escaping_of_body(compiler), POSITION_OF(config, body));
    else if (config->body_file)
        read_body_file(compiler);
    if (has_body || expects_body(method))
        http_head_set_length(&request->head, request->body.size);
}

/* Returns the template, and leaves NULL in its place, if it is the same every time. */
static const struct template *take_if_constant(const struct template **template)
{
    const struct template *constant = *template && !(*template)->varies ? *template : NULL;
    if (constant)
        *template = NULL;
    return constant;
}

/* The part of the path that comes before its first value that varies. */
static struct slice start_of_path(const struct compiler *compiler)
{
    const struct template *path = compiler->script->path;
    struct template start = {.pieces.items = path ? path->pieces.items : NULL};
    while (path && start.pieces.count < path->pieces.count &&
           path->pieces.items[start.pieces.count].kind == PIECE_LITERAL)
        start.pieces.count++;
    struct slice text;
    if (template_render(&start, NULL, compiler->scope.arena, &text) < 0)
        must(NULL);
    return text;
}

/* A URL that a param makes is only warned of, since the op may be one that no phase runs. */
static void check_url(struct compiler *compiler, struct slice start)
{
    const struct op_config *config = compiler->config;
    const struct script *script = compiler->script;
    struct slice rest = start;
    for (int slashes = 0; slashes < 2; slashes++)
        slice_split(&rest, '/');
    bool has_whole_host = !script->path->varies || memchr(rest.data, '/', rest.size);
    bool host_is_settled = !script->fields.count || !header_named(compiler, "Host");
    if (has_whole_host && host_is_settled && !script_reaches(script, &script->request.head, start))
        (is_absolute_url(slice_of(config->path)) ? mistakes_add : mistakes_warn)(
            compiler->mistakes, POSITION_OF(config, path),
            "this path is a URL that is not on the target, so the op cannot be sent");
}

/* Renders now what is the same every time. The fields go together, to keep their order. */
static void render_constants(struct compiler *compiler)
{
    struct script *script = compiler->script, constants = *script;
    struct slice start = start_of_path(compiler);
    constants.path = is_absolute_url(start) ? NULL : take_if_constant(&script->path);
    constants.body = take_if_constant(&script->body);
    for (size_t i = 0; i < script->fields.count; i++)
        if (script->fields.items[i].value->varies)
            constants.fields.count = 0;
    script->fields.count -= constants.fields.count;
    script->varies = script->path || script->body || script->fields.count;

    const char *detail = error_text(-ENOMEM);
    if (script_fill(&constants, NULL, compiler->scope.arena, &script->request, &detail) < 0)
        mistakes_add(compiler->mistakes, POSITION_OF(compiler->config, headers), "%s", detail);
    if (is_absolute_url(start))
        check_url(compiler, start);
    /* So that whoever adds a field gets an array of their own. */
    script->request.head.fields.capacity = script->request.head.fields.count;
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

static void compile_expectations(struct compiler *compiler, enum probe_kind kind,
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
        expectation->equals =
            compile(compiler, config->equals, ESCAPE_NOTHING, POSITION_OF(config, equals));
        compiler->scope.is_json_value = false;
        expectation->contains =
            compile(compiler, config->contains, ESCAPE_NOTHING, POSITION_OF(config, contains));
    }
}

static void compile_verify(struct compiler *compiler)
{
    const struct verify_config *verify = &compiler->config->verify;
    struct script *script = compiler->script;
    compiler->scope.outlives_stanza = script->is_daemon;
    script->statuses.items = verify->statuses.items;
    script->statuses.count = verify->statuses.count;
    NEW_ITEMS(compiler->scope.arena, script->expectations,
              verify->headers.count + verify->body.count + verify->json.count);
    compile_expectations(compiler, PROBE_HEADER, verify->headers.items, verify->headers.count);
    compile_expectations(compiler, PROBE_BODY, verify->body.items, verify->body.count);
    compile_expectations(compiler, PROBE_JSON, verify->json.items, verify->json.count);
}

static void compile_captures(struct compiler *compiler)
{
    struct script *script = compiler->script;
    NEW_ITEMS(compiler->scope.arena, script->captures, compiler->config->captures.count);
    for (size_t i = 0; i < compiler->config->captures.count; i++) {
        const struct capture_config *config = &compiler->config->captures.items[i];
        struct symbol symbol;
        if (!config->name || !vocabulary_has(compiler->scope.vocabulary, config->name, &symbol) ||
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

static const struct predicate *compile_condition(struct compiler *compiler, const char *text,
                                                 struct position position)
{
    struct problem problem;
    const struct predicate *condition =
        text ? predicate_compile(text, &compiler->scope, &problem) : NULL;
    if (text && !condition)
        mistakes_add(compiler->mistakes, position, "%s", problem.text);
    return condition;
}

static void compile_script(struct compiler *compiler)
{
    const struct op_config *config = compiler->config;
    struct script *script = compiler->script;
    script->is_daemon = config->is_daemon;
    compile_request(compiler);
    render_constants(compiler);
    apply_framing(compiler);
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
    for (const struct use *need = scope->needs; need; need = need->next)
        scope->is_needed[need->index] = false;
    *scope =
        (struct template_scope){scope->vocabulary, scope->arena, .is_needed = scope->is_needed};
}

/* A value that was copied from elsewhere may hold {{ and not be meant as a template. */
static struct flag_header read_flag_header(struct compiler *compiler,
                                           const struct http_field *field)
{
    struct arena *arena = compiler->scope.arena;
    struct flag_header header = {.config = {{&header_schema, .position = flag_position},
                                            must(arena_string(arena, field->name)),
                                            must(arena_string(arena, field->value))}};
    struct problem problem;
    if (!template_compile(header.config.value, ESCAPE_HEADER, &compiler->scope, &problem)) {
        mistakes_warn(compiler->mistakes, flag_position, "%s is sent as it is written: %s",
                      header.config.name, problem.text);
        header.literal = template_of_literal(field->value, arena);
    }
    return header;
}

void ops_compile(const struct op_sources *sources, struct workload *workload, struct arena *arena,
                 struct mistakes *mistakes)
{
    const struct vocabulary *vocabulary = vocabulary_create(sources, arena, mistakes);
    bool *is_needed = must(arena_array(arena, vocabulary->captures.count, sizeof *is_needed));
    struct flag_header *flag_headers =
        must(arena_array(arena, sources->flag_headers.count, sizeof *flag_headers));
    struct compiler compiler = {sources,
                                mistakes,
                                {vocabulary, arena, .is_needed = is_needed},
                                .flag_headers = flag_headers};
    for (size_t i = 0; i < sources->flag_headers.count; i++)
        flag_headers[i] = read_flag_header(&compiler, &sources->flag_headers.items[i]);

    workload->vocabulary = vocabulary;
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
