#include "server/variable/variable.h"

#include "base/strings/html.h"
#include "base/strings/json_text.h"
#include "base/strings/percent.h"
#include "base/strings/url_path.h"
#include "http/cookie.h"
#include "http/query.h"
#include "server/request/request_id.h"
#include "server/request/route.h"
#include "server/request/span.h"
#include "tls/stream.h"

static struct slice path_of(struct slice target)
{
    return slice_split(&target, '?');
}

static struct slice query_of(struct slice target)
{
    slice_split(&target, '?');
    return target;
}

static int read_host(struct exchange *exchange, struct slice authority, struct slice *value)
{
    char *storage = arena_allocate(exchange->arena, authority.size);
    if (!storage)
        return -ENOMEM;
    *value = http_normal_host(authority, storage, authority.size);
    return 0;
}

static int read_parameter(struct exchange *exchange, struct slice query, struct slice name,
                          struct slice *value)
{
    struct slice raw = http_query_next(&query, name);
    char *storage = arena_allocate(exchange->arena, raw.size);
    if (!storage)
        return -ENOMEM;
    *value = http_query_decode(raw, storage);
    return 0;
}

/* The router keeps no groups, so that only the routes which use them pay for them. */
static int capture_groups(struct exchange *exchange, const struct regex *regex)
{
    struct slice raw = path_of(exchange->original.target);
    char *storage = arena_allocate(exchange->arena, raw.size);
    struct slice *groups = arena_array(exchange->arena, regex_group_count(regex), sizeof *groups);
    if (!storage || !groups)
        return -ENOMEM;
    struct path path = {.text = SLICE("")};
    if (!slice_starts_with(raw, SLICE("/")) ||
        path_normalise(raw, exchange->match.path_interpretation, storage, &path) == 0)
        IGNORE(regex_capture(regex, path.text, groups));
    exchange->match.groups = groups;
    return 0;
}

static int read_group(struct exchange *exchange, const char *name, struct slice *value)
{
    const struct regex *regex = exchange->route ? exchange->route->config->match.regex : NULL;
    int number = regex ? regex_group_number(regex, name) : -ENOENT;
    if (number < 0)
        return 0;
    if (!exchange->match.groups)
        TRY(capture_groups(exchange, regex));
    *value = exchange->match.groups[number];
    return 0;
}

static struct slice read_tls(enum variable_kind kind, const struct stream *tls)
{
    return kind == VARIABLE_TLS_VERSION       ? tls_version(tls)
           : kind == VARIABLE_TLS_CIPHER      ? tls_cipher(tls)
           : kind == VARIABLE_TLS_SERVER_NAME ? tls_server_name(tls)
                                              : tls_client_subject(tls);
}

/* Those that take no memory to read. */
static struct slice read_in_place(const struct variable *variable, const struct exchange *exchange,
                                  const struct http_head *request)
{
    switch (variable->kind) {
    case VARIABLE_CLIENT_IP:
        return exchange->forwarding.client_text;
    case VARIABLE_REQUEST_METHOD:
        return request->method;
    case VARIABLE_REQUEST_SCHEME:
        if (UNLIKELY(exchange->outcome.tcp))
            return SLICE("");
        return exchange->forwarding.secure ? SLICE("https") : SLICE("http");
    case VARIABLE_REQUEST_AUTHORITY:
        return request->authority;
    case VARIABLE_REQUEST_PATH:
        return path_of(request->target);
    case VARIABLE_REQUEST_QUERY:
        return query_of(request->target);
    case VARIABLE_REQUEST_TARGET:
        return request->target;
    case VARIABLE_REQUEST_PROTOCOL:
        if (exchange->outcome.tcp)
            return SLICE("TCP");
        return slice_of(request->method.size > 0 ? http_version_name(request->version) : "");
    case VARIABLE_HEADER:
        return http_fields_find(&request->fields, slice_of(variable->name));
    case VARIABLE_TRACE_ID:
        return trace_id_of(exchange);
    case VARIABLE_AUTH_USER:
        return exchange->identity ? exchange->identity->user : SLICE("");
    case VARIABLE_COOKIE:
        return http_cookie_find(&request->fields, slice_of(variable->name));
    default:
        return exchange->client->tls ? read_tls(variable->kind, exchange->client->tls) : SLICE("");
    }
}

int variable_read(const struct variable *variable, struct exchange *exchange,
                  const struct http_head *request, struct slice *value)
{
    *value = SLICE("");
    /* A head that could not be read has no fields to go by. */
    if (UNLIKELY(request->method.size == 0) &&
        (variable->kind == VARIABLE_HEADER || variable->kind == VARIABLE_COOKIE))
        return 0;
    switch (variable->kind) {
    case VARIABLE_REQUEST_HOST:
        return read_host(exchange, request->authority, value);
    case VARIABLE_REQUEST_ID:
        *value = request_id_of(exchange);
        return value->data ? 0 : -ENOMEM;
    case VARIABLE_QUERY:
        return read_parameter(exchange, query_of(request->target), slice_of(variable->name), value);
    case VARIABLE_JWT:
        return exchange->identity && exchange->identity->read_claim
                   ? exchange->identity->read_claim(exchange, variable->name, value)
                   : 0;
    case VARIABLE_MATCH:
        return read_group(exchange, variable->name, value);
    default:
        *value = read_in_place(variable, exchange, request);
        return 0;
    }
}

int variable_next(struct variable_cursor *cursor, struct exchange *exchange, struct slice *value)
{
    const struct variable *variable = cursor->variable;
    if (variable->kind == VARIABLE_HEADER) {
        *value =
            http_fields_next(&cursor->request->fields, slice_of(variable->name), &cursor->position);
        return value->data != NULL;
    }
    if (cursor->position++ > 0)
        return 0;
    TRY(variable_read(variable, exchange, cursor->request, value));
    return 1;
}

static int escape(struct slice *value, enum escaping escaping, struct arena *arena)
{
    switch (escaping) {
    case ESCAPE_FOR_HEADER:
        return percent_encode(value, PERCENT_CONTROLS, arena);
    case ESCAPE_FOR_HTML:
        return html_escape(value, arena);
    case ESCAPE_FOR_JSON:
        return json_text_escape(value, arena);
    default:
        return 0;
    }
}

int text_template_render(const struct text_template *template, struct exchange *exchange,
                         enum escaping escaping, struct slice *text)
{
    *text = template->tail;
    if (template->parts.count == 0)
        return 0;
    size_t count = 2 * template->parts.count + 1;
    struct slice *pieces = arena_allocate(exchange->arena, count * sizeof *pieces), *piece = pieces;
    if (!pieces)
        return -ENOMEM;
    for (size_t i = 0; i < template->parts.count; i++) {
        *piece++ = template->parts.items[i].text;
        TRY(variable_read(&template->parts.items[i].variable, exchange, &exchange->original,
                          piece));
        TRY(escape(piece++, escaping, exchange->arena));
    }
    *piece = template->tail;
    *text = arena_join(exchange->arena, pieces, count);
    if (!text->data)
        return -ENOMEM;
    if (escaping == ESCAPE_FOR_HEADER)
        *text = slice_trim(*text);
    return 0;
}

int text_template_render_key(const struct text_template *template, struct exchange *exchange,
                             struct slice *key)
{
    TRY(text_template_render(template, exchange, ESCAPE_NOTHING, key));
    size_t fixed_size = template->tail.size;
    for (size_t i = 0; i < template->parts.count; i++)
        fixed_size += template->parts.items[i].text.size;
    if (key->size == fixed_size)
        *key = SLICE("");
    return 0;
}
