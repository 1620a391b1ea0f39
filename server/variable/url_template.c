#include "server/variable/url_template.h"

#include "base/strings/percent.h"
#include "base/strings/url_path.h"
#include "server/variable/variable.h"

enum place { IN_PATH, IN_QUERY, IN_FRAGMENT };

struct rendering {
    struct exchange *exchange;
    struct text *url;
    enum place place;
    size_t path_start, query_start; /* in `url`; the second is after the "?" */
    struct slice kept_query;        /* for a template that has none */
    struct slice carried_query;     /* of a ${request.target} in the path; it goes first */
    bool has_dot_segment;
};

static char last_byte(const struct text *text)
{
    return text->size ? text->data[text->size - 1] : '\0';
}

static struct slice text_from(const struct text *text, size_t start)
{
    return slice_after(text_slice(text), start);
}

static int finish(const struct text *url)
{
    return url->failed ? -ENOMEM : 0;
}

int url_template_add_authority(struct text *url, const struct text_template *authority,
                               struct exchange *exchange)
{
    size_t start = url->size;
    for (size_t i = 0; i < authority->parts.count; i++) {
        struct slice value;
        TRY(variable_read(&authority->parts.items[i].variable, exchange, &exchange->original,
                          &value));
        text_add(url, authority->parts.items[i].text);
        text_add(url, value);
    }
    text_add(url, authority->tail);
    TRY(finish(url));
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._:[]";
    struct slice whole = text_from(url, start);
    if (!http_authority_is_valid(whole) || strspn(whole.data, allowed) < whole.size)
        return exchange_fail(exchange, FAILURE_BAD_REQUEST,
                             "The host that the route makes of this request is not a host");
    return 0;
}

/* For a piece of a path in normal form, where only %2F and %25 are escapes. That form has lost
 * which of the `delimiters` came encoded, so it is for the caller to say which stay bare. */
static void add_normal(struct text *url, struct slice value, const char *delimiters)
{
    while (value.size > 0) {
        bool is_escape =
            slice_starts_with(value, SLICE("%2F")) || slice_starts_with(value, SLICE("%25"));
        struct slice unit = slice_first(value, is_escape ? strlen("%2F") : 1);
        if (is_escape || strchr(delimiters, unit.data[0]))
            text_add(url, unit);
        else
            text_add_percent_encoded(url, unit, PERCENT_COMPONENT);
        value = slice_after(value, unit.size);
    }
}

/* A delimiter is left bare if the client has left it so. */
static void add_normal_to_path(struct rendering *rendering, struct slice value)
{
    static const char all[] = "/:@!$&'()*+,;=";
    struct slice target = rendering->exchange->original.target, raw = slice_split(&target, '?');
    char bare[sizeof all] = "", *end = bare;
    for (const char *at = all; *at; at++)
        if (memchr(raw.data, *at, raw.size))
            *end++ = *at;
    add_normal(rendering->url, value, bare);
}

static struct slice without_doubled_slash(const struct rendering *rendering, struct slice path)
{
    return slice_after(path,
                       last_byte(rendering->url) == '/' && slice_starts_with(path, SLICE("/")));
}

/* It keeps its bytes, unless it has a .. that could now reach what the template puts before it. */
static int add_request_path(struct rendering *rendering, struct slice raw)
{
    struct exchange *exchange = rendering->exchange;
    if (!slice_starts_with(raw, SLICE("/")))
        return 0;
    if (!path_has_dot_segment(raw)) {
        text_add_percent_encoded(rendering->url, without_doubled_slash(rendering, raw),
                                 PERCENT_TARGET);
        return 0;
    }
    char *storage = arena_allocate(exchange->arena, raw.size);
    if (!storage)
        return -ENOMEM;
    struct path path;
    if (path_normalise(raw, exchange->match.path_interpretation, storage, &path) < 0)
        return exchange_fail(exchange, FAILURE_BAD_REQUEST, path.cause);
    add_normal_to_path(rendering, without_doubled_slash(rendering, path.text));
    return 0;
}

static int add_to_path(struct rendering *rendering, enum variable_kind kind, struct slice value)
{
    if (kind == VARIABLE_REQUEST_PATH)
        return add_request_path(rendering, value);
    if (kind == VARIABLE_REQUEST_TARGET) {
        struct slice path = slice_split(&value, '?');
        rendering->kept_query = SLICE("");
        rendering->carried_query = value;
        return add_request_path(rendering, path);
    }
    if (kind == VARIABLE_MATCH) {
        add_normal_to_path(rendering, without_doubled_slash(rendering, value));
        return 0;
    }
    if (kind == VARIABLE_REQUEST_QUERY) {
        char *storage = arena_allocate(rendering->exchange->arena, value.size);
        if (!storage)
            return -ENOMEM;
        value = slice_percent_decode(value, storage);
    }
    text_add_percent_encoded(rendering->url, value, PERCENT_COMPONENT);
    return 0;
}

/* The request's query stays a list of parameters where a parameter could start. */
static void add_after_path(struct rendering *rendering, enum variable_kind kind, struct slice value)
{
    char last = last_byte(rendering->url);
    if (kind == VARIABLE_MATCH)
        add_normal(rendering->url, value, "/");
    else if (kind == VARIABLE_REQUEST_QUERY && (last == '?' || last == '&'))
        text_add_percent_encoded(rendering->url, value, PERCENT_TARGET);
    else
        text_add_percent_encoded(rendering->url, value, PERCENT_COMPONENT);
}

static void drop_last(struct text *text, char byte)
{
    if (last_byte(text) == byte)
        text->data[--text->size] = '\0';
}

/* At the start of a Location, two slashes would bring in a host of the client's choice. */
static void end_path(struct rendering *rendering, struct slice query)
{
    struct text *url = rendering->url;
    struct slice path = text_from(url, rendering->path_start);
    rendering->has_dot_segment = path_has_dot_segment(path);
    size_t extra = 0;
    while (extra + 1 < path.size && path.data[extra + 1] == '/')
        extra++;
    if (extra > 0) {
        memmove(url->data + rendering->path_start, path.data + extra, path.size - extra + 1);
        url->size -= extra;
    }

    text_add(url, SLICE("?"));
    rendering->place = IN_QUERY;
    rendering->query_start = url->size;
    text_add_percent_encoded(url, query, PERCENT_TARGET);
    if (rendering->carried_query.size > 0) {
        text_add_percent_encoded(url, rendering->carried_query, PERCENT_TARGET);
        text_add(url, SLICE("&"));
    }
}

/* An empty value leaves no separator behind. */
static void end_query(struct rendering *rendering)
{
    if (rendering->place == IN_PATH)
        end_path(rendering, rendering->kept_query);
    drop_last(rendering->url, '&');
    if (rendering->url->size == rendering->query_start)
        drop_last(rendering->url, '?');
    rendering->place = IN_FRAGMENT;
}

static void add_literal(struct rendering *rendering, struct slice text)
{
    size_t start = 0;
    for (size_t i = 0; i < text.size; i++) {
        bool starts_query = text.data[i] == '?' && rendering->place == IN_PATH;
        if (!starts_query && (text.data[i] != '#' || rendering->place == IN_FRAGMENT))
            continue;
        text_add(rendering->url, slice_after(slice_first(text, i), start));
        start = i + starts_query;
        if (starts_query)
            end_path(rendering, SLICE(""));
        else
            end_query(rendering);
    }
    text_add(rendering->url, slice_after(text, start));
}

int url_template_add_target(struct text *url, const struct text_template *target,
                            struct slice query, struct exchange *exchange)
{
    struct rendering rendering = {exchange, url, .path_start = url->size, .kept_query = query};
    if (target->parts.count > 0 && target->parts.items->text.size == 0)
        text_add(url, SLICE("/"));
    for (size_t i = 0; i < target->parts.count; i++) {
        const struct template_part *part = &target->parts.items[i];
        struct slice value;
        TRY(variable_read(&part->variable, exchange, &exchange->original, &value));
        add_literal(&rendering, part->text);
        if (rendering.place == IN_PATH)
            TRY(add_to_path(&rendering, part->variable.kind, value));
        else
            add_after_path(&rendering, part->variable.kind, value);
    }
    add_literal(&rendering, target->tail);
    if (rendering.place != IN_FRAGMENT)
        end_query(&rendering);
    if (rendering.has_dot_segment)
        return exchange_fail(exchange, FAILURE_BAD_REQUEST,
                             "The path that the route makes of this request has a . or .. segment");
    return finish(url);
}

int url_template_render(const struct url_template *template, struct exchange *exchange,
                        struct slice *location)
{
    TEXT(url);
    if (text_template_is_set(&template->authority)) {
        bool secure =
            template->scheme ? template->scheme == SCHEME_HTTPS : exchange->forwarding.secure;
        text_add(&url, secure ? SLICE("https://") : SLICE("http://"));
        TRY(url_template_add_authority(&url, &template->authority, exchange));
    }
    if (text_template_is_set(&template->target))
        TRY(url_template_add_target(&url, &template->target, SLICE(""), exchange));
    *location = ARENA_JOIN(exchange->arena, text_slice(&url));
    return location->data ? percent_encode(location, PERCENT_URL, exchange->arena) : -ENOMEM;
}
