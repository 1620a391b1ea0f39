/* The way out: conditions, and requests. */
#include "load/predicate.h"
#include "load/script_parts.h"

bool script_holds(const struct script *script, enum script_condition condition,
                  const struct stanza *stanza)
{
    if (condition == SCRIPT_IF)
        return !script->only_if || predicate_holds(script->only_if, stanza);
    if (condition == SCRIPT_WHILE)
        return script->repeat_while && predicate_holds(script->repeat_while, stanza);
    return !stanza->is_polling;
}

/* Puts the op's path after the target's, with one slash between, and joins their queries. */
static int add_base(const struct script *script, struct arena *arena, struct slice *target)
{
    struct slice base = script->base_path, query = *target, path = slice_split(&query, '?');
    bool has_slash = slice_starts_with(path, SLICE("/"));
    if (LIKELY(has_slash && base.size == 1 && !script->base_query.size))
        return 0;
    base.size -= path.size && base.data[base.size - 1] == '/';
    *target = ARENA_JOIN(arena, base, slice_first(SLICE("/"), path.size && !has_slash), path,
                         slice_first(SLICE("?"), script->base_query.size || query.size),
                         script->base_query,
                         slice_first(SLICE("&"), script->base_query.size && query.size), query);
    return target->data ? 0 : -ENOMEM;
}

static int fill_field(const struct field_template *source, const struct stanza *stanza,
                      struct arena *arena, struct http_head *head, const char **detail)
{
    struct http_field field = source->field;
    int result = template_render(source->value, stanza, arena, &field.value);
    if (result == -EINVAL)
        *detail = "a value for a header holds a line break or a control character";
    TRY(result);
    field.value = slice_trim(field.value);
    if (field.known != HTTP_HOST)
        return http_fields_append(&head->fields, arena, field);
    head->authority = field.value;
    if (field.value.size && http_authority_is_valid(field.value))
        return 0;
    *detail = "the value for Host is not a host with an optional port";
    return -EINVAL;
}

int script_fill(const struct script *script, const struct stanza *stanza, struct arena *arena,
                struct request *request, const char **detail)
{
    if (script->path) {
        TRY(template_render(script->path, stanza, arena, &request->head.target));
        TRY(add_base(script, arena, &request->head.target));
    }
    for (size_t i = 0; i < script->fields.count; i++)
        TRY(fill_field(&script->fields.items[i], stanza, arena, &request->head, detail));
    if (script->body) {
        TRY(template_render(script->body, stanza, arena, &request->body));
        http_head_set_length(&request->head, request->body.size);
    }
    return 0;
}

static int add_cookies(const struct cookie_jar *jar, struct arena *arena, struct http_head *head)
{
    struct slice value = http_fields_get(&head->fields, HTTP_COOKIE);
    TRY(cookie_jar_write(jar, head->target, cookie_now(), arena, &value));
    if (!value.size)
        return 0;
    /* Those in the head may be the script's own, which all workers share. */
    struct http_fields fields = {0};
    for (uint32_t i = 0; i < head->fields.count; i++)
        TRY(http_fields_append(&fields, arena, head->fields.items[i]));
    head->fields = fields;
    return http_fields_set(&head->fields, arena, HTTP_COOKIE, value);
}

static bool lacks_capture(const struct script *script, const struct stanza *stanza)
{
    for (size_t i = 0; i < stanza->workload->vocabulary->captures.count; i++)
        if (script->needs[i] && !stanza_has_capture(stanza, i))
            return true;
    return false;
}

int script_render(const struct script *script, struct stanza *stanza, struct arena *arena,
                  struct request *request, const char **detail)
{
    /* Those that the request needs show as it is filled in, but those of `verify` would not. */
    if (script->expectations.count && lacks_capture(script, stanza))
        return -ENODATA;
    *request = script->request;
    if (script->varies)
        TRY(script_fill(script, stanza, arena, request, detail));
    if (stanza->memory && stanza->memory->jar.count)
        TRY(add_cookies(&stanza->memory->jar, arena, &request->head));
    if (!script->is_daemon) {
        stanza->target = request->head.target;
        stanza->status = 0;
    }
    return 0;
}

bool script_needs_body(const struct script *script)
{
    return script->needs_body;
}
