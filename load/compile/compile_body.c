/* Compiles the body of an op. A form or a JSON value becomes one template. */
#include "load/compile/compile_internal.h"

#include "base/strings/json_text.h"
#include "base/strings/percent.h"
#include "http/media_type.h"
#include "load/request/json_scalar.h"

/* Makes one template of literal text and templates in turn. */
struct joiner {
    struct op_compiler *compiler;
    struct text literal;   /* since the last template */
    struct text templates; /* an array of pointers */
};

static void push(struct joiner *joiner, const struct template *template)
{
    text_add(&joiner->templates, (struct slice){(const char *)&template, sizeof(void *)});
}

static void end_literal(struct joiner *joiner)
{
    struct arena *arena = joiner->compiler->scope.arena;
    struct slice kept = ARENA_JOIN(arena, text_slice(&joiner->literal));
    if (joiner->literal.failed || !kept.data)
        must(NULL);
    push(joiner, template_of_literal(kept, arena));
    text_release(&joiner->literal);
}

static void add_template(struct joiner *joiner, const char *text, enum escaping escaping,
                         struct position position)
{
    const struct template *template =
        op_compile_template(joiner->compiler, text, escaping, position);
    if (!template)
        return;
    end_literal(joiner);
    push(joiner, template);
}

/* Leaves the joiner with nothing to release. */
static const struct template *finish(struct joiner *joiner)
{
    end_literal(joiner);
    const struct template *whole =
        template_join(must(joiner->templates.failed ? NULL : joiner->templates.data),
                      joiner->templates.size / sizeof(void *), joiner->compiler->scope.arena);
    text_release(&joiner->templates);
    return whole;
}

static void warn_of_template_in_name(struct op_compiler *compiler, const char *name,
                                     struct position position)
{
    if (strstr(name, "{{"))
        diagnostics_warning(compiler->diagnostics, position,
                            "a name is not a template, so {{ stands for itself here");
}

static const struct template *compile_form(struct op_compiler *compiler)
{
    struct joiner joiner = {.compiler = compiler};
    size_t pairs = 0;
    for (size_t i = 0; i < compiler->config->form.count; i++) {
        const struct form_field_config *field = &compiler->config->form.items[i];
        const char *name = field->name ?: "";
        warn_of_template_in_name(compiler, name, field->section.position);
        for (size_t k = 0; k < field->values.count; k++) {
            text_add(&joiner.literal, slice_first(SLICE("&"), pairs++ > 0));
            text_add_percent_encoded(&joiner.literal, slice_of(name), PERCENT_COMPONENT);
            text_add(&joiner.literal, SLICE("="));
            add_template(&joiner, field->values.items[k], ESCAPE_FORM_FIELD,
                         POSITION_OF(field, values));
        }
    }
    return finish(&joiner);
}

static void add_json_scalar(struct joiner *joiner, const struct node *node)
{
    struct diagnostics *diagnostics = joiner->compiler->diagnostics;
    enum json_scalar kind =
        node->is_plain ? json_scalar_add(&joiner->literal, node->text) : JSON_SCALAR_STRING;
    if (node->variables.count)
        diagnostics_error(diagnostics, node->position,
                          "json takes no request variables; write ${NAME} for the environment, or "
                          "$${ for a literal ${");
    else if (kind == JSON_SCALAR_IMPOSSIBLE)
        diagnostics_error(diagnostics, node->position,
                          "this number cannot be written in JSON; if it is text, put it in quotes");
    else if (kind == JSON_SCALAR_LOST_ZEROS)
        diagnostics_warning(diagnostics, node->position,
                            "this is sent as a number; to keep its first zeros, put it in quotes");
    else if (kind == JSON_SCALAR_STRING)
        add_template(joiner, node->text, ESCAPE_JSON_VALUE, node->position);
}

static void add_json(struct joiner *joiner, const struct node *node)
{
    struct text *literal = &joiner->literal;
    if (node->kind == NODE_SCALAR) {
        add_json_scalar(joiner, node);
        return;
    }
    if (node->kind != NODE_MAP && node->kind != NODE_LIST) {
        text_add(literal, SLICE("null"));
        return;
    }
    text_add(literal, node->kind == NODE_MAP ? SLICE("{") : SLICE("["));
    for (const struct entry *entry = node->first; entry; entry = entry->next) {
        if (entry->key) {
            warn_of_template_in_name(joiner->compiler, entry->key->text, entry->key->position);
            text_add_json(literal, slice_of(entry->key->text));
            text_add(literal, SLICE(":"));
        }
        add_json(joiner, entry->value);
        text_add(literal, slice_first(SLICE(","), entry->next != NULL));
    }
    text_add(literal, node->kind == NODE_MAP ? SLICE("}") : SLICE("]"));
}

static bool looks_like_json(const char *text)
{
    text += strspn(text, " \t\r\n");
    return *text == '[' || (*text == '{' && strspn(text, "{") != 2);
}

const struct template *op_compile_json(struct op_compiler *compiler, const struct node *root)
{
    if (root->kind == NODE_SCALAR && looks_like_json(root->text))
        diagnostics_warning(compiler->diagnostics, root->position,
                            "this is sent as one JSON string; leave out the outer quotes, or use "
                            "body in place of json");
    struct joiner joiner = {.compiler = compiler};
    add_json(&joiner, root);
    return finish(&joiner);
}

const struct body_file *op_open_file(struct op_compiler *compiler, const char *path,
                                     struct position position)
{
    struct problem why;
    const struct body_file *file = body_file_open(compiler->sources->files, path, &why);
    if (!file)
        diagnostics_error(compiler->diagnostics, position, "cannot read %s: %s", path, why.text);
    return file;
}

static void add_quoted_name(struct joiner *joiner, const char *name)
{
    struct slice escaped = slice_of(name);
    if (escape(ESCAPE_PART_NAME, joiner->compiler->scope.arena, &escaped) < 0)
        must(NULL);
    text_format(&joiner->literal, "\"%.*s\"", SLICE_FORMAT(escaped));
}

static const struct template *compile_part_head(struct op_compiler *compiler,
                                                const struct part_config *part)
{
    struct joiner joiner = {.compiler = compiler};
    text_add(&joiner.literal, SLICE("Content-Disposition: form-data; name="));
    add_quoted_name(&joiner, part->name ?: "");
    if (part->filename) {
        text_add(&joiner.literal, SLICE("; filename=\""));
        add_template(&joiner, part->filename, ESCAPE_PART_NAME, POSITION_OF(part, filename));
        text_add(&joiner.literal, SLICE("\""));
    } else if (part->file) {
        const char *slash = strrchr(part->file, '/');
        text_add(&joiner.literal, SLICE("; filename="));
        add_quoted_name(&joiner, slash ? slash + 1 : part->file);
    }
    const char *file_name = part->filename ?: part->file;
    if (part->type || file_name) {
        text_add(&joiner.literal, SLICE("\r\nContent-Type: "));
        text_add(&joiner.literal, part->type
                                      ? slice_of(part->type)
                                      : media_type_of_file(slice_of(part->file ?: file_name)));
    }
    text_add(&joiner.literal, SLICE("\r\n\r\n"));
    return finish(&joiner);
}

static const struct multipart *compile_multipart(struct op_compiler *compiler)
{
    const struct op_config *config = compiler->config;
    struct multipart *multipart = must(arena_array(compiler->scope.arena, 1, sizeof *multipart));
    NEW_ITEMS(compiler->scope.arena, multipart->parts, config->multipart.count);
    for (size_t i = 0; i < config->multipart.count; i++) {
        const struct part_config *part = &config->multipart.items[i];
        warn_of_template_in_name(compiler, part->name ?: "", part->section.position);
        struct multipart_part compiled = {.head = compile_part_head(compiler, part)};
        compiled.value =
            op_compile_template(compiler, part->value, ESCAPE_NOTHING, POSITION_OF(part, value));
        if (part->file)
            compiled.file = op_open_file(compiler, part->file, POSITION_OF(part, file));
        multipart_add(multipart, compiled);
    }
    return multipart;
}

static void compile_file(struct op_compiler *compiler, struct http_request *request)
{
    const struct op_config *config = compiler->config;
    const struct body_file *file =
        op_open_file(compiler, config->body_file, POSITION_OF(config, body_file));
    if (file && body_file_is_held(file)) {
        request->body = text_slice(&file->contents);
    } else if (file) {
        struct body *body = must(body_create(1, compiler->scope.arena));
        body_add(body, SLICE(""), file);
        request->segments = body;
    }
}

enum escaping op_escaping_of_text(const char *body, const char *type)
{
    if (looks_like_json(body) || strcasestr(type, "json"))
        return ESCAPE_JSON;
    if (strcasestr(type, "x-www-form-urlencoded"))
        return ESCAPE_FORM;
    return strcasestr(type, "xml") || strcasestr(type, "html") ? ESCAPE_XML : ESCAPE_NOTHING;
}

struct body_type op_body_type(const struct op_config *config)
{
    if (GIVEN(config, form))
        return (struct body_type){"application/x-www-form-urlencoded", "x-www-form-urlencoded"};
    if (config->json.root)
        return (struct body_type){"application/json", "json"};
    if (GIVEN(config, multipart))
        return (struct body_type){"multipart/form-data", "multipart/"};
    return (struct body_type){0};
}

bool op_compile_body(struct op_compiler *compiler, const char *type)
{
    const struct op_config *config = compiler->config;
    struct script *script = compiler->script;
    if (config->body)
        script->body =
            op_compile_template(compiler, config->body, op_escaping_of_text(config->body, type),
                                POSITION_OF(config, body));
    else if (config->body_file)
        compile_file(compiler, &script->request);
    else if (GIVEN(config, form))
        script->body = compile_form(compiler);
    else if (config->json.root)
        script->body = op_compile_json(compiler, config->json.root);
    else if (GIVEN(config, multipart))
        script->multipart = compile_multipart(compiler);
    else if (config->fixed_body.data)
        script->request.body = config->fixed_body;
    else
        return false;
    return true;
}
