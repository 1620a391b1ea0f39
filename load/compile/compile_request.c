/* Compiles what an op sends. */
#include "load/compile/compile_internal.h"

#include "config/value/suggest.h"
#include "load/http/framing.h"

#include <strings.h>

struct flag_header {
    struct header_config config;
    const struct template *literal; /* NULL if its value is a template */
};

enum { MOST_IMPLIED_HEADERS = 3 };

static const struct position flag_position = {.source = "-H"};

/* A value that was copied from elsewhere may hold {{ and not be meant as a template. */
static struct flag_header read_flag_header(struct op_compiler *compiler,
                                           const struct http_field *field)
{
    struct arena *arena = compiler->scope.arena;
    struct flag_header header = {.config = {{&header_schema, .position = flag_position},
                                            must(arena_string(arena, field->name)),
                                            must(arena_string(arena, field->value))}};
    struct problem problem;
    if (!template_compile(header.config.value, ESCAPE_HEADER, &compiler->scope, &problem)) {
        diagnostics_warning(compiler->diagnostics, flag_position, "%s is sent as it is written: %s",
                            header.config.name, problem.text);
        header.literal = template_of_literal(field->value, arena);
    }
    return header;
}

void op_compile_flag_headers(struct op_compiler *compiler)
{
    const struct op_sources *sources = compiler->sources;
    struct flag_header *headers =
        must(arena_array(compiler->scope.arena, sources->flag_headers.count, sizeof *headers));
    for (size_t i = 0; i < sources->flag_headers.count; i++)
        headers[i] = read_flag_header(compiler, &sources->flag_headers.items[i]);
    compiler->flag_headers = headers;
}

static const struct url *find_target(struct op_compiler *compiler)
{
    const struct op_config *config = compiler->config;
    const struct op_sources *sources = compiler->sources;
    struct suggestion suggestion = {.word = config->target};
    compiler->target = 0;
    for (size_t i = 0; config->target && i < sources->named_targets.count; i++) {
        const struct target_config *named = &sources->named_targets.items[i];
        if (strcmp(named->name ?: "", config->target) == 0) {
            compiler->target = (unsigned)i + 1;
            return named->url.authority && named->url.target ? &named->url : sources->target;
        }
        suggestion_offer(&suggestion, named->name ?: "");
    }
    if (config->target)
        diagnostics_error(compiler->diagnostics, POSITION_OF(config, target),
                          "there is no \"%.200s\" in targets%s%s%s", config->target,
                          suggestion.best ? "; did you mean \"" : "", suggestion.best ?: "",
                          suggestion.best ? "\"?" : "");
    return sources->target;
}

static void compile_path(struct op_compiler *compiler)
{
    const struct op_config *config = compiler->config;
    struct script *script = compiler->script;
    script->base_query = script->request.head.target = slice_of(script->target->target);
    script->base_path = slice_split(&script->base_query, '?');
    script->path =
        op_compile_template(compiler, config->path, ESCAPE_URL, POSITION_OF(config, path));
}

static const struct header_config *find_header(const struct header_config *headers, size_t count,
                                               const char *name)
{
    for (size_t i = 0; name && i < count; i++)
        if (headers[i].name && strcasecmp(headers[i].name, name) == 0)
            return &headers[i];
    return NULL;
}

/* A Host that is given for all ops is another name for the main target only. */
static bool is_for_other_target(const struct op_compiler *compiler, const char *name)
{
    return compiler->target > 0 && name && strcasecmp(name, "Host") == 0;
}

/* For one of the workload's. Its Content-Type gives way to a body of another kind. */
static bool suits_op(const struct op_compiler *compiler, const struct header_config *header)
{
    const char *mark = op_body_type(compiler->config).mark;
    if (mark && header->name && strcasecmp(header->name, "Content-Type") == 0)
        return strcasestr(header->value ?: "", mark);
    return !is_for_other_target(compiler, header->name);
}

static const struct header_config *header_of_flags(const struct op_compiler *compiler,
                                                   const char *name)
{
    if (is_for_other_target(compiler, name))
        return NULL;
    for (size_t i = 0; name && i < compiler->sources->flag_headers.count; i++)
        if (strcasecmp(compiler->flag_headers[i].config.name, name) == 0)
            return &compiler->flag_headers[i].config;
    return NULL;
}

static const struct header_config *header_of_op(const struct op_compiler *compiler,
                                                const char *name)
{
    return find_header(compiler->config->headers.items, compiler->config->headers.count, name);
}

/* The one in force. */
static const struct header_config *header_named(const struct op_compiler *compiler,
                                                const char *name)
{
    const struct op_sources *sources = compiler->sources;
    const struct header_config *shared =
        find_header(sources->headers.items, sources->headers.count, name);
    return header_of_flags(compiler, name) ?: header_of_op(compiler, name)
               ?: (shared && suits_op(compiler, shared) ? shared : NULL);
}

static void add_field(struct op_compiler *compiler, const struct header_config *header,
                      const struct template *literal, bool may_be_empty)
{
    const struct template *value =
        literal
            ?: op_compile_template(compiler, header->value, ESCAPE_HEADER,
                                   POSITION_OF(header, value));
    if (value && header->name)
        compiler->script->fields.items[compiler->script->fields.count++] = (struct field_template){
            http_field_of(slice_of(header->name), (struct slice){0}), value, may_be_empty};
}

static void add_unless_given(struct op_compiler *compiler, const char *name, const char *value)
{
    if (value && !header_named(compiler, name))
        add_field(compiler, &(struct header_config){.name = name},
                  template_of_literal(slice_of(value), compiler->scope.arena), false);
}

static void add_implied_headers(struct op_compiler *compiler)
{
    const struct op_config *config = compiler->config;
    add_unless_given(compiler, "Content-Type", op_body_type(config).usual);
    if (GIVEN(config, is_compressed) ? config->is_compressed : compiler->sources->is_compressed)
        add_unless_given(compiler, "Accept-Encoding", "gzip, deflate, br, zstd");
    if (GIVEN(config, stream) && config->stream.format == STREAM_SSE)
        add_unless_given(compiler, "Accept", "text/event-stream");
}

static void compile_headers(struct op_compiler *compiler)
{
    const struct op_sources *sources = compiler->sources;
    const struct op_config *config = compiler->config;
    NEW_ITEMS(compiler->scope.arena, compiler->script->fields,
              sources->flag_headers.count + sources->headers.count + config->headers.count +
                  MOST_IMPLIED_HEADERS);
    for (size_t i = 0; i < sources->flag_headers.count; i++) {
        const struct flag_header *header = &compiler->flag_headers[i];
        if (!is_framing(&sources->flag_headers.items[i]) &&
            !is_for_other_target(compiler, header->config.name))
            add_field(compiler, &header->config, header->literal, true);
    }
    for (size_t i = 0; i < sources->headers.count; i++) {
        const struct header_config *header = &sources->headers.items[i];
        if (!header_of_flags(compiler, header->name) && !header_of_op(compiler, header->name) &&
            suits_op(compiler, header))
            add_field(compiler, header, NULL, false);
    }
    for (size_t i = 0; i < config->headers.count; i++)
        if (!header_of_flags(compiler, config->headers.items[i].name))
            add_field(compiler, &config->headers.items[i], NULL, false);
    add_implied_headers(compiler);
}

static void apply_framing(struct op_compiler *compiler)
{
    const struct op_sources *sources = compiler->sources;
    for (size_t i = 0; i < sources->flag_headers.count && !compiler->framing_is_refused; i++) {
        const struct http_field *field = &sources->flag_headers.items[i];
        const char *refusal =
            is_framing(field) ? framing_apply(field, &compiler->script->request,
                                              compiler->script->body || compiler->script->multipart)
                              : NULL;
        if (refusal)
            diagnostics_error(compiler->diagnostics, flag_position, "%.*s %s",
                              SLICE_FORMAT(field->name), refusal);
        compiler->framing_is_refused = refusal;
    }
}

/* Whether a request with that method states its length even if it has no body. */
static bool expects_body(const char *method)
{
    return strcmp(method, "POST") == 0 || strcmp(method, "PUT") == 0 ||
           strcmp(method, "PATCH") == 0;
}

static void compile_parts(struct op_compiler *compiler)
{
    const struct op_config *config = compiler->config;
    const struct op_sources *sources = compiler->sources;
    const struct url *target = compiler->script->target = find_target(compiler);
    struct http_request *request = &compiler->script->request;
    *request = (struct http_request){
        .head = {.authority = slice_of(target->authority), .closes = !sources->keeps_alive},
        .redirects = GIVEN(config, redirects) ? (unsigned)config->redirects : sources->redirects,
        .is_https = target->scheme == URL_HTTPS,
        .ignores_cookies = sources->ignores_cookies,
    };
    compile_path(compiler);
    compile_headers(compiler);
    const struct header_config *type = header_named(compiler, "Content-Type");
    bool has_body = op_compile_body(compiler, type && type->value ? type->value : "");
    const char *method = config->method ?: has_body ? "POST" : "GET";
    request->head.method = slice_of(method);
    request->is_idempotent = http_method_is_idempotent(request->head.method);
    if (has_body || expects_body(method))
        http_head_set_length(&request->head, request_body_size(request));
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
static struct slice start_of_path(const struct op_compiler *compiler)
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

/* A URL that comes from a param is only warned of: the op may be one that does not run. */
static void check_url(struct op_compiler *compiler, struct slice start)
{
    const struct op_config *config = compiler->config;
    const struct script *script = compiler->script;
    struct slice rest = start;
    for (int slashes = 0; slashes < 2; slashes++)
        slice_split(&rest, '/');
    bool has_whole_host = !script->path->varies || memchr(rest.data, '/', rest.size);
    bool host_is_settled = !script->fields.count || !header_named(compiler, "Host");
    if (has_whole_host && host_is_settled && !script_reaches(script, &script->request.head, start))
        (is_absolute_url(slice_of(config->path)) ? diagnostics_error : diagnostics_warning)(
            compiler->diagnostics, POSITION_OF(config, path),
            "this path is a URL that is not on the target, so the op cannot be sent");
}

/* Renders now what is the same every time. The fields go together, to keep their order. */
static void render_constants(struct op_compiler *compiler)
{
    struct script *script = compiler->script, constants = *script;
    struct slice start = start_of_path(compiler);
    constants.path = is_absolute_url(start) ? NULL : take_if_constant(&script->path);
    constants.body = take_if_constant(&script->body);
    constants.multipart = NULL;
    for (size_t i = 0; i < script->fields.count; i++)
        if (script->fields.items[i].value->varies)
            constants.fields.count = 0;
    script->fields.count -= constants.fields.count;
    script->varies = script->path || script->body || script->multipart || script->fields.count;

    const char *detail = error_text(-ENOMEM);
    if (script_fill(&constants, NULL, compiler->scope.arena, &script->request, &detail) < 0)
        diagnostics_error(compiler->diagnostics, POSITION_OF(compiler->config, headers), "%s",
                          detail);
    if (is_absolute_url(start))
        check_url(compiler, start);
    /* So that whoever adds a field gets an array of their own. */
    script->request.head.fields.capacity = script->request.head.fields.count;
}

void op_compile_request(struct op_compiler *compiler)
{
    compile_parts(compiler);
    render_constants(compiler);
    apply_framing(compiler);
}
