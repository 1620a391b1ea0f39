/* Renders an op's request from its templates and the user's cookies. */
#include "load/script/detail.h"
#include "load/script/script_internal.h"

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

/* Takes a URL's host and port, which leaves its path and query. */
static struct slice take_authority(struct slice *url)
{
    slice_split(url, ':');
    *url = slice_after(*url, strlen("//"));
    size_t size = 0;
    while (size < url->size && url->data[size] != '/' && url->data[size] != '?')
        size++;
    struct slice authority = slice_first(*url, size);
    *url = slice_after(*url, size);
    return authority;
}

static struct slice without_port(struct slice authority, struct slice port)
{
    size_t size = authority.size - MIN(port.size, authority.size);
    return slice_equals(slice_after(authority, size), port) ? slice_first(authority, size)
                                                            : authority;
}

bool script_reaches(const struct script *script, const struct http_head *head, struct slice url)
{
    bool is_https = url.data[strlen("http")] != ':';
    struct slice port = is_https ? SLICE(":443") : SLICE(":80");
    struct slice authority = take_authority(&url);
    /* A placeholder for the host has had the colon before its port encoded. */
    char decoded[2 * HOST_SIZE];
    if (authority.size > sizeof decoded)
        return false;
    authority = without_port(slice_percent_decode(authority, decoded), port);
    return authority.size > 0 && is_https == (script->target->scheme == URL_HTTPS) &&
           (slice_equals_ignoring_case(authority, slice_of(script->target->authority)) ||
            slice_equals_ignoring_case(authority, without_port(head->authority, port)));
}

static const char *report_other_server(struct user_state *user, struct slice url)
{
    struct slice rest = url, authority = take_authority(&rest), scheme = slice_split(&url, ':');
    while (memchr(authority.data, '@', authority.size))
        slice_split(&authority, '@');
    struct detail detail = detail_begin(user, NULL);
    text_format(&detail.text, "the path is a URL on %.*s://", SLICE_FORMAT(scheme));
    detail_add_name(&detail.text, authority);
    text_add(&detail.text, SLICE(", which is not the target"));
    return detail_end(&detail);
}

/* A whole URL takes nothing from the target's own path and query. */
static int place_path(const struct script *script, struct user_state *user, struct arena *arena,
                      struct http_head *head, const char **detail)
{
    if (LIKELY(!is_absolute_url(head->target)))
        return add_base(script, arena, &head->target);
    if (!script_reaches(script, head, head->target)) {
        *detail = report_other_server(user, head->target);
        return -EINVAL;
    }
    take_authority(&head->target);
    if (!slice_starts_with(head->target, SLICE("/")))
        head->target = ARENA_JOIN(arena, SLICE("/"), head->target);
    return head->target.data ? 0 : -ENOMEM;
}

static int fill_field(const struct field_template *source, const struct user_state *user,
                      struct arena *arena, struct http_head *head, const char **detail)
{
    struct http_field field = source->field;
    int result = template_render(source->value, user, arena, &field.value);
    if (result == -EINVAL)
        *detail = "a value for a header holds a line break or a control character";
    TRY(result);
    field.value = slice_trim(field.value);
    if (field.known != HTTP_HOST)
        return http_fields_append(&head->fields, arena, field);
    head->authority = field.value;
    if ((field.value.size || source->may_be_empty) && http_authority_is_valid(field.value))
        return 0;
    *detail = "the value for Host is not a host with an optional port";
    return -EINVAL;
}

int script_fill(const struct script *script, struct user_state *user, struct arena *arena,
                struct http_request *request, const char **detail)
{
    for (size_t i = 0; i < script->fields.count; i++)
        TRY(fill_field(&script->fields.items[i], user, arena, &request->head, detail));
    if (script->path) {
        TRY(template_render(script->path, user, arena, &request->head.target));
        TRY(place_path(script, user, arena, &request->head, detail));
    }
    if (script->body)
        TRY(template_render(script->body, user, arena, &request->body));
    if (script->multipart)
        TRY(multipart_render(script->multipart, user, arena, &request->head.fields,
                             &request->segments));
    if (request->head.has_length)
        http_head_set_length(&request->head, request_body_size(request));
    if (http_fields_has(&request->head.fields, HTTP_COOKIE))
        request->own_cookies = http_fields_get(&request->head.fields, HTTP_COOKIE);
    return 0;
}

static int add_cookies(const struct script *script, const struct cookie_jar *jar,
                       struct arena *arena, struct http_request *request)
{
    TRY(request_add_cookies(request, jar, arena));
    /* A daemon has no way back to the jar, for the requests that its redirects lead to. */
    if (script->is_daemon)
        request->own_cookies = http_fields_get(&request->head.fields, HTTP_COOKIE);
    return 0;
}

static const char *report_missing(struct user_state *user, size_t index)
{
    struct slice why =
        user->memory ? text_slice(&user->memory->captures[index].text) : (struct slice){0};
    struct detail detail = detail_begin(user, NULL);
    text_add(&detail.text, SLICE("\""));
    detail_add_name(&detail.text, slice_of(user->workload->symbols->captures.items[index]));
    text_add(&detail.text, SLICE("\" was not captured: "));
    text_add(&detail.text, why.size ? why : SLICE("no op that captures it had succeeded"));
    return detail_end(&detail);
}

int script_prepare(const struct script *script, struct user_state *user, struct arena *arena,
                   const char **detail)
{
    for (const struct symbol_use *need = script->needs; need; need = need->next)
        if (!user_state_has_capture(user, need->index)) {
            *detail = report_missing(user, need->index);
            return -ENODATA;
        }
    return script->bindings.count ? bindings_evaluate(script, user, arena, detail) : 0;
}

int script_render(const struct script *script, struct user_state *user, struct arena *arena,
                  struct http_request *request, const char **detail)
{
    TRY(script_prepare(script, user, arena, detail));
    *request = script->request;
    int result = script->varies ? script_fill(script, user, arena, request, detail) : 0;
    if (result == -EDOM)
        *detail = TEMPLATE_HAS_NO_VALUE;
    TRY(result == -EDOM ? -EINVAL : result);
    const struct cookie_jar *jar = user_state_jar(user);
    if (jar && jar->count)
        TRY(add_cookies(script, jar, arena, request));
    if (!script->is_daemon)
        user->status = 0;
    return 0;
}
