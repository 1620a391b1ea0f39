#include "load/op_compile.h"

#include "base/file.h"
#include "base/memory.h"
#include "load/predicate.h"
#include "load/request.h"
#include "load/script_parts.h"

#include <strings.h>

struct compiler {
    const struct op_sources *sources;
    struct mistakes *mistakes;
    struct template_scope scope;
    const struct op_config *config;
    struct script *script;
};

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
    const char *path = config->path ?: "";
    if (strncasecmp(path, "http://", 7) == 0 || strncasecmp(path, "https://", 8) == 0)
        mistakes_add(compiler->mistakes, POSITION_OF(config, path),
                     "path cannot be a URL: every op goes to the target");
    script->base_query = slice_of(compiler->sources->target->target);
    script->base_path = slice_split(&script->base_query, '?');
    script->path = compile(compiler, path, ESCAPE_URL, POSITION_OF(config, path));
}

static const struct header_config *find_header(const struct header_config *headers, size_t count,
                                               const char *name)
{
    for (size_t i = 0; name && i < count; i++)
        if (headers[i].name && strcasecmp(headers[i].name, name) == 0)
            return &headers[i];
    return NULL;
}

static const struct header_config *own_header(const struct op_config *config, const char *name)
{
    return find_header(config->headers.items, config->headers.count, name);
}

static void compile_header(struct compiler *compiler, const struct header_config *header)
{
    const struct template *value =
        compile(compiler, header->value, ESCAPE_HEADER, POSITION_OF(header, value));
    if (!value || !header->name)
        return;
    struct slice name = slice_of(header->name);
    compiler->script->fields.items[compiler->script->fields.count++] =
        (struct field_template){{.name = name, .known = http_name_of(name)}, value};
}

static void compile_headers(struct compiler *compiler)
{
    const struct op_sources *sources = compiler->sources;
    const struct op_config *config = compiler->config;
    NEW_ITEMS(compiler->scope.arena, compiler->script->fields,
              sources->headers.count + config->headers.count);
    for (size_t i = 0; i < sources->headers.count; i++)
        if (!own_header(config, sources->headers.items[i].name))
            compile_header(compiler, &sources->headers.items[i]);
    for (size_t i = 0; i < config->headers.count; i++)
        compile_header(compiler, &config->headers.items[i]);
}

static enum escaping escaping_of_body(const struct compiler *compiler)
{
    const struct op_sources *sources = compiler->sources;
    const struct header_config *header =
        own_header(compiler->config, "Content-Type")
            ?: find_header(sources->headers.items, sources->headers.count, "Content-Type");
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

static void compile_request(struct compiler *compiler)
{
    const struct op_config *config = compiler->config;
    struct request *request = &compiler->script->request;
    bool has_body = config->body || config->body_file;
    const char *method = config->method ?: has_body ? "POST" : "GET";
    request->head = (struct http_head){.method = slice_of(method),
                                       .authority = slice_of(compiler->sources->target->authority),
                                       .closes = !compiler->sources->keeps_alive};
    compile_path(compiler);
    compile_headers(compiler);
    if (config->body)
        compiler->script->body =
            compile(compiler, config->body, escaping_of_body(compiler), POSITION_OF(config, body));
    else if (config->body_file)
        read_body_file(compiler);
    if (has_body || request_expects_body(method))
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

/* Renders now what is the same every time. The fields go together, to keep their order. */
static void render_constants(struct compiler *compiler)
{
    struct script *script = compiler->script, constants = *script;
    constants.path = take_if_constant(&script->path);
    constants.body = take_if_constant(&script->body);
    for (size_t i = 0; i < script->fields.count; i++)
        if (script->fields.items[i].value->varies)
            constants.fields.count = 0;
    script->fields.count -= constants.fields.count;
    script->varies = script->path || script->body || script->fields.count;

    const char *detail = error_text(-ENOMEM);
    if (script_fill(&constants, NULL, compiler->scope.arena, &script->request, &detail) < 0)
        mistakes_add(compiler->mistakes, POSITION_OF(compiler->config, headers), "%s", detail);
    /* So that whoever adds a field gets an array of their own. */
    script->request.head.fields.capacity = script->request.head.fields.count;
}

static void compile_expectations(struct compiler *compiler, enum probe_kind kind,
                                 const struct expectation_config *configs, size_t count)
{
    static const char *const subjects[] = {[PROBE_BODY] = "the body",
                                           [PROBE_HEADER] = "the header ",
                                           [PROBE_JSON] = "the JSON value at "};
    struct script *script = compiler->script;
    for (const struct expectation_config *config = configs; count--; config++) {
        const char *name = config->name ?: "";
        TEXT(complaint);
        text_format(&complaint, "%s%s is not as expected", subjects[kind], name);
        struct expectation *expectation = &script->expectations.items[script->expectations.count++];
        *expectation = (struct expectation){
            .probe = {kind, slice_of(name)},
            .regex = config->regex,
            .complaint = must(arena_string(compiler->scope.arena, text_slice(&complaint)))};
        expectation->equals =
            compile(compiler, config->equals, ESCAPE_NOTHING, POSITION_OF(config, equals));
        expectation->contains =
            compile(compiler, config->contains, ESCAPE_NOTHING, POSITION_OF(config, contains));
        script->needs_body |= kind != PROBE_HEADER;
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
        if (!config->name || !vocabulary_has(compiler->scope.vocabulary, config->name, &symbol))
            continue;
        enum probe_kind kind = config->json     ? PROBE_JSON
                               : config->header ? PROBE_HEADER
                                                : PROBE_BODY;
        script->captures.items[script->captures.count++] = (struct capture){
            {kind, slice_of(config->json ?: config->header ?: "")}, config->regex, symbol.index};
        script->needs_body |= kind != PROBE_HEADER;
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
    script->needs = compiler->scope.needs;
    compile_request(compiler);
    render_constants(compiler);
    compile_verify(compiler);
    compile_captures(compiler);
    script->only_if = compile_condition(compiler, config->only_if, POSITION_OF(config, only_if));
    script->repeat_while =
        compile_condition(compiler, config->repeat_while, POSITION_OF(config, repeat_while));
    script->until =
        compile_condition(compiler, config->poll.until, POSITION_OF(&config->poll, until));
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

void ops_compile(const struct op_sources *sources, struct workload *workload, struct arena *arena,
                 struct mistakes *mistakes)
{
    const struct vocabulary *vocabulary = vocabulary_create(sources, arena, mistakes);
    workload->vocabulary = vocabulary;
    NEW_ITEMS(arena, workload->ops, sources->ops.count);
    workload->ops.count = sources->ops.count;
    for (size_t i = 0; i < sources->ops.count; i++) {
        bool *needs = must(arena_array(arena, vocabulary->captures.count, sizeof *needs));
        struct script *script = must(arena_array(arena, 1, sizeof *script));
        compile_script(&(struct compiler){sources,
                                          mistakes,
                                          {vocabulary, arena, .needs = needs},
                                          &sources->ops.items[i],
                                          script});
        workload->ops.items[i] = op_of(&sources->ops.items[i], script);
    }
}

struct capture_use {
    const struct op *user;
    bool is_made;
};

static void note_captures(const struct op *op, struct capture_use *uses, size_t count)
{
    const struct script *script = op->script;
    for (size_t i = 0; i < count; i++)
        if (script->needs[i])
            uses[i].user = op;
    for (size_t i = 0; i < script->captures.count; i++) {
        size_t index = script->captures.items[i].index;
        uses[index].is_made |= !script->needs[index];
    }
}

void ops_check_captures(const struct workload *workload, const struct phase *phase,
                        struct position position, struct mistakes *mistakes)
{
    ARENA(scratch, 256);
    size_t count = workload->vocabulary->captures.count;
    struct capture_use *uses = must(arena_array(&scratch, count, sizeof *uses));
    bool *is_noted = must(arena_array(&scratch, workload->ops.count, sizeof *is_noted));
    for (size_t i = 0; i < phase->sequence.count; i++) {
        unsigned index = phase->sequence.items[i];
        if (!is_noted[index])
            note_captures(&workload->ops.items[index], uses, count);
        is_noted[index] = true;
    }
    for (size_t i = 0; i < count; i++)
        if (uses[i].user && !uses[i].is_made)
            mistakes_add(
                mistakes, position,
                "op %s needs the capture \"%s\", which no other op of phase %s can make first",
                uses[i].user->name, workload->vocabulary->captures.items[i], phase->name);
}
