#include "http/fastcgi/cgi.h"

#include <stdlib.h>

struct description {
    struct http_fields *variables;
    const struct http_fields *given;
    struct arena *arena;
};

int cgi_set(struct http_fields *variables, struct arena *arena, const char *name,
            struct slice value)
{
    if (!value.data)
        return -ENOMEM;
    http_fields_remove_named(variables, slice_of(name));
    return http_fields_append(variables, arena,
                              (struct http_field){.name = slice_of(name), .value = value});
}

static bool is_given(const struct description *description, struct slice name)
{
    return http_fields_find(description->given, name).data;
}

static int add(struct description *description, struct slice name, struct slice value)
{
    return is_given(description, name)
               ? 0
               : http_fields_append(description->variables, description->arena,
                                    (struct http_field){.name = name, .value = value});
}

/* X_User and X.User would become the same variable as X-User, which a proxy may vouch for. Proxy
 * would become HTTP_PROXY, which directs the script's own requests. */
static bool has_variable(const struct http_field *field)
{
    for (size_t i = 0; i < field->name.size; i++) {
        char byte = ascii_lower(field->name.data[i]);
        if (!(byte >= 'a' && byte <= 'z') && !(byte >= '0' && byte <= '9') && byte != '-')
            return false;
    }
    return field->known != HTTP_PROXY && field->known != HTTP_CONTENT_TYPE;
}

/* Fields of one name keep their order. */
static int compare_fields(const void *left, const void *right)
{
    const struct http_field *a = *(const struct http_field *const *)left;
    const struct http_field *b = *(const struct http_field *const *)right;
    if (a->name.size != b->name.size)
        return a->name.size < b->name.size ? -1 : 1;
    for (size_t i = 0; i < a->name.size; i++)
        if (ascii_lower(a->name.data[i]) != ascii_lower(b->name.data[i]))
            return ascii_lower(a->name.data[i]) - ascii_lower(b->name.data[i]);
    return (a > b) - (a < b);
}

static char *put_variable_name(char *at, struct slice header)
{
    at = slice_put(at, SLICE("HTTP_"));
    for (size_t i = 0; i < header.size; i++) {
        char byte = header.data[i];
        *at++ = (char)(byte == '-' ? '_' : byte >= 'a' ? byte - ('a' - 'A') : byte);
    }
    return at;
}

/* All the fields of one name make one variable. */
static int add_header(struct description *description, const struct http_field **fields,
                      size_t count)
{
    struct slice separator = fields[0]->known == HTTP_COOKIE ? SLICE("; ") : SLICE(", ");
    size_t size = strlen("HTTP_") + fields[0]->name.size;
    for (size_t i = 0; i < count; i++)
        size += fields[i]->value.size + separator.size;
    char *name = arena_allocate(description->arena, size);
    if (!name)
        return -ENOMEM;
    char *value = put_variable_name(name, fields[0]->name), *end = value;
    for (size_t i = 0; i < count; i++)
        end = slice_put(i > 0 ? slice_put(end, separator) : end, fields[i]->value);
    return add(description, (struct slice){name, (size_t)(value - name)},
               (struct slice){value, (size_t)(end - value)});
}

static int add_headers(struct description *description, const struct http_fields *fields)
{
    const struct http_field **sorted =
        arena_allocate(description->arena, (fields->count + 1) * sizeof(struct http_field *));
    if (!sorted)
        return -ENOMEM;
    size_t count = 0;
    for (uint32_t i = 0; i < fields->count; i++)
        if (has_variable(&fields->items[i]))
            sorted[count++] = &fields->items[i];
    qsort(sorted, count, sizeof(struct http_field *), compare_fields);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && slice_equals_ignoring_case(sorted[end]->name, sorted[first]->name))
            end++;
        TRY(add_header(description, sorted + first, end - first));
    }
    return 0;
}

static int add_target(struct description *description, struct slice target)
{
    struct slice query = target, path = slice_split(&query, '?');
    TRY(add(description, SLICE("REQUEST_URI"), target));
    TRY(add(description, SLICE("QUERY_STRING"), query));
    if (is_given(description, SLICE("SCRIPT_NAME")))
        return 0;
    char *storage = arena_allocate(description->arena, path.size + 1);
    if (!storage)
        return -ENOMEM;
    TRY(add(description, SLICE("SCRIPT_NAME"), SLICE("")));
    return add(description, SLICE("PATH_INFO"), slice_percent_decode(path, storage));
}

static int add_content(struct description *description, const struct http_head *request)
{
    if (http_fields_has(&request->fields, HTTP_CONTENT_TYPE))
        TRY(add(description, SLICE("CONTENT_TYPE"),
                http_fields_get(&request->fields, HTTP_CONTENT_TYPE)));
    if (!request->has_length)
        return 0;
    char *digits = arena_allocate(description->arena, DECIMAL_SIZE);
    if (!digits)
        return -ENOMEM;
    return add(description, SLICE("CONTENT_LENGTH"), slice_from_number(digits, request->length));
}

int cgi_describe_request(const struct http_head *request, struct arena *arena,
                         struct http_fields *variables)
{
    static const struct http_fields none;
    struct description description = {variables, request->cgi_variables ?: &none, arena};
    TRY(http_fields_copy(variables, description.given, arena));
    TRY(add(&description, SLICE("GATEWAY_INTERFACE"), SLICE("CGI/1.1")));
    TRY(add(&description, SLICE("SERVER_SOFTWARE"), SLICE("weft")));
    TRY(add(&description, SLICE("SERVER_PROTOCOL"),
            request->version == HTTP_2   ? SLICE("HTTP/2.0")
            : request->version == HTTP_3 ? SLICE("HTTP/3.0")
                                         : slice_of(http_version_name(request->version))));
    TRY(add(&description, SLICE("SERVER_NAME"), http_authority_host(request->authority)));
    TRY(add(&description, SLICE("HTTP_HOST"), request->authority));
    TRY(add(&description, SLICE("REQUEST_METHOD"), request->method));
    TRY(add_target(&description, request->target));
    TRY(add_content(&description, request));
    return add_headers(&description, &request->fields);
}
