/* A route's `cors`, by the Fetch standard: weft answers preflights, and tells browsers which
 * origins may read a response. */
#include "server/filter/filters.h"

#include "base/memory.h"
#include "base/strings/token.h"
#include "http/accept.h"

#define ORIGIN SLICE("Origin")
#define REQUEST_METHOD SLICE("Access-Control-Request-Method")
#define REQUEST_HEADERS SLICE("Access-Control-Request-Headers")

struct cors {
    struct filter filter;
    const struct cors_config *config;
    struct metric *allowed, *denied;
    struct slice methods, headers, expose_headers, max_age; /* as the values of headers */
};

/* Empty unless there is exactly one. */
static struct slice only_value(const struct http_head *request, struct slice name)
{
    uint32_t index = 0;
    struct slice value = http_fields_next(&request->fields, name, &index);
    return value.data && !http_fields_next(&request->fields, name, &index).data ? value : SLICE("");
}

static bool is_subdomain(struct slice labels)
{
    for (size_t i = 0; i < labels.size; i++) {
        char letter = labels.data[i];
        if (!(letter >= 'a' && letter <= 'z') && !(letter >= '0' && letter <= '9') &&
            letter != '-' && letter != '_' && letter != '.')
            return false;
    }
    return labels.size > 0 && labels.data[0] != '.';
}

static bool origin_matches(struct slice origin, const struct origin_pattern *pattern)
{
    if (pattern->end.size == 0)
        return slice_equals(origin, pattern->start);
    struct slice host = slice_after(origin, pattern->start.size);
    if (!slice_starts_with(origin, pattern->start) || host.size < pattern->end.size)
        return false;
    size_t size = host.size - pattern->end.size;
    return is_subdomain(slice_first(host, size)) &&
           slice_equals(slice_after(host, size), pattern->end);
}

/* The value for Access-Control-Allow-Origin; empty if the origin is denied. */
static struct slice allowed_origin(const struct cors_config *config,
                                   const struct http_head *request)
{
    if (config->allows_any_origin)
        return SLICE("*");
    struct slice origin = only_value(request, ORIGIN);
    for (size_t i = 0; i < config->origins.count; i++)
        if (origin_matches(origin, &config->origins.items[i]))
            return origin;
    return SLICE("");
}

static bool is_preflight(const struct http_head *request)
{
    return slice_equals(request->method, SLICE("OPTIONS")) &&
           http_fields_find(&request->fields, ORIGIN).data &&
           http_fields_find(&request->fields, REQUEST_METHOD).data;
}

static bool allows_name(struct slice allowed, struct slice name)
{
    return is_token(name) && (http_list_has(allowed, SLICE("*")) || http_list_has(allowed, name));
}

/* A browser lets these through whatever the answer lists, and asks only because of a header. */
static bool is_safelisted(struct slice method)
{
    return slice_equals(method, SLICE("GET")) || slice_equals(method, SLICE("HEAD")) ||
           slice_equals(method, SLICE("POST"));
}

/* NULL if the preflight passes. */
static const char *preflight_fault(const struct cors *cors, const struct http_head *request)
{
    if (allowed_origin(cors->config, request).size == 0)
        return "cors.origins does not have the origin";
    struct slice method = only_value(request, REQUEST_METHOD), names;
    if (!is_safelisted(method) && !allows_name(cors->methods, method))
        return "cors.methods does not have the method";
    for (uint32_t i = 0; (names = http_fields_next(&request->fields, REQUEST_HEADERS, &i)).data;)
        while (names.size > 0) {
            struct slice name = slice_trim(slice_split(&names, ','));
            if (name.size > 0 && !allows_name(cors->headers, name))
                return "cors.headers does not have one of the headers";
        }
    return NULL;
}

static int on_request(const struct filter *filter, struct exchange *exchange)
{
    const struct cors *cors = (const struct cors *)filter;
    const struct http_head *request = &exchange->original;
    if (!http_fields_find(&request->fields, ORIGIN).data)
        return FILTER_CONTINUE;
    if (!is_preflight(request)) {
        bool is_allowed = allowed_origin(cors->config, request).size > 0;
        metric_add(is_allowed ? cors->allowed : cors->denied, 1);
        return FILTER_CONTINUE;
    }
    const char *fault = preflight_fault(cors, request);
    metric_add(fault ? cors->denied : cors->allowed, 1);
    if (fault)
        return exchange_fail(exchange, FAILURE_DENIED, fault);
    TRY(exchange_respond(exchange, &(struct http_head){.status = 204}, TEXT_PLAIN, SLICE("")));
    return FILTER_ANSWERED;
}

static int add_unless_empty(struct exchange *exchange, struct http_head *response,
                            struct slice name, struct slice value)
{
    return value.size > 0 ? http_fields_add(&response->fields, exchange->arena, name, value) : 0;
}

/* It names what was asked for. To a browser, * is no wildcard with credentials, and never covers
 * Authorization. */
static int add_preflight_headers(const struct cors *cors, struct exchange *exchange,
                                 struct http_head *response)
{
    const struct http_head *request = &exchange->original;
    bool is_any = http_list_has(cors->methods, SLICE("*"));
    TRY(add_unless_empty(exchange, response, SLICE("Access-Control-Allow-Methods"),
                         is_any ? only_value(request, REQUEST_METHOD) : cors->methods));
    struct slice names;
    for (uint32_t i = 0; (names = http_fields_next(&request->fields, REQUEST_HEADERS, &i)).data;)
        TRY(add_unless_empty(exchange, response, SLICE("Access-Control-Allow-Headers"), names));
    return add_unless_empty(exchange, response, SLICE("Access-Control-Max-Age"), cors->max_age);
}

/* The route alone decides who may read. An upstream still knows best which headers it has to show,
 * unless the route lists them. */
static void remove_upstream_headers(const struct cors *cors, struct http_fields *fields)
{
    static const struct slice names[] = {
        SLICE_INIT("Access-Control-Allow-Origin"),  SLICE_INIT("Access-Control-Allow-Credentials"),
        SLICE_INIT("Access-Control-Allow-Methods"), SLICE_INIT("Access-Control-Allow-Headers"),
        SLICE_INIT("Access-Control-Max-Age"),
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        http_fields_remove_named(fields, names[i]);
    if (GIVEN(cors->config, expose_headers))
        http_fields_remove_named(fields, SLICE("Access-Control-Expose-Headers"));
}

static int on_response(const struct filter *filter, struct exchange *exchange,
                       struct http_head *response)
{
    const struct cors *cors = (const struct cors *)filter;
    bool answers_preflight = is_preflight(&exchange->original);
    remove_upstream_headers(cors, &response->fields);
    /* Also with no Origin, or a cache would give this response to a request that has one. */
    if (!cors->config->allows_any_origin)
        TRY(http_vary_add(&response->fields, exchange->arena, ORIGIN));
    if (answers_preflight) {
        TRY(http_vary_add(&response->fields, exchange->arena, REQUEST_METHOD));
        TRY(http_vary_add(&response->fields, exchange->arena, REQUEST_HEADERS));
    }

    struct slice origin = allowed_origin(cors->config, &exchange->original);
    if (origin.size == 0 || (answers_preflight && exchange->outcome.failure))
        return 0;
    TRY(add_unless_empty(exchange, response, SLICE("Access-Control-Allow-Origin"), origin));
    if (cors->config->credentials)
        TRY(http_fields_add(&response->fields, exchange->arena,
                            SLICE("Access-Control-Allow-Credentials"), SLICE("true")));
    return answers_preflight
               ? add_preflight_headers(cors, exchange, response)
               : add_unless_empty(exchange, response, SLICE("Access-Control-Expose-Headers"),
                                  cors->expose_headers);
}

static struct slice keep(struct route_builder *builder, struct slice text)
{
    return slice_of(must(arena_string(builder->arena, text)));
}

static struct slice join_names(struct route_builder *builder, cors_names names)
{
    TEXT(list);
    for (size_t i = 0; i < names.count; i++)
        text_format(&list, "%s%s", i > 0 ? ", " : "", names.items[i]);
    return names.count > 0 ? keep(builder, slice_of(must(list.failed ? NULL : list.data)))
                           : SLICE("");
}

const struct filter *cors_filter(struct route_builder *builder)
{
    const struct cors_config *config = &builder->config->cors;
    if (!config->enabled)
        return NULL;
    const char *route_name = builder->config->name;
    char digits[DECIMAL_SIZE];
    return &ROUTE_NEW(builder, struct cors, {.on_request = on_request, .on_response = on_response},
                      config, ROUTE_METRIC(builder, METRIC_CORS_REQUESTS, route_name, "allowed"),
                      ROUTE_METRIC(builder, METRIC_CORS_REQUESTS, route_name, "denied"),
                      .methods = join_names(builder, config->methods),
                      .headers = join_names(builder, config->headers),
                      .expose_headers = join_names(builder, config->expose_headers),
                      .max_age =
                          keep(builder, slice_from_number(digits, config->max_age_ns / SECOND)))
                ->filter;
}
