/* A route's `auth.forward`: another service decides, from the head of each request. */
#include "server/auth/check.h"

#include "base/strings/url_path.h"
#include "net/proxy_protocol.h"
#include "server/request/request_id.h"
#include "server/request/span.h"
#include "server/upstream/fetch.h"
#include "server/variable/hash_key.h"
#include "server/variable/tenant.h"
#include "server/variable/url_template.h"

enum { ANSWER_LIMIT = 4 << 20 };

struct forward_auth {
    struct auth_filter base;
    const struct forward_auth_config *config;
    struct upstream *upstream;
    struct log_limit *log_limit;
};

/* What a 2xx leaves for the rest of the request. */
struct approval {
    struct identity identity;
    const struct identity *earlier; /* from `basic` or `jwt`; or NULL */
    struct http_fields cookies;
};

static const struct forward_auth *own(const struct filter *filter)
{
    return (const struct forward_auth *)filter;
}

static void remove_alike(struct http_fields *fields, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        http_fields_remove_alike(fields, slice_of(names[i]));
}

static void remove_copied(const struct filter *filter, struct exchange *exchange,
                          struct http_fields *fields)
{
    (void)exchange;
    const struct forward_auth_config *config = own(filter)->config;
    remove_alike(fields, config->copy.items, config->copy.count);
}

static int append_named(struct http_fields *to, const struct http_fields *from, struct slice name,
                        struct arena *arena)
{
    for (uint32_t i = 0; i < from->count; i++)
        if (slice_equals_ignoring_case(from->items[i].name, name))
            TRY(http_fields_append(to, arena, from->items[i]));
    return 0;
}

/* The service gets the client's credentials even if `copy` names them, to replace them. */
static int add_client_fields(const struct forward_auth *auth, struct exchange *exchange,
                             struct http_fields *fields)
{
    static const char *const withheld[] = {
        /* These are about the resource that the client wants, and would make the answer a 304, 412
         * or 416. */
        "If-Match", "If-None-Match", "If-Modified-Since", "If-Unmodified-Since", "If-Range",
        "Range", "Expect",
        /* With these, the client could have another request approved in place of its own. */
        "X-Original-URL", "X-Original-URI", "X-Original-Method", "X-Forwarded-Method",
        "X-Forwarded-Uri", "Forwarded",
        /* These are added again. */
        "Authorization", "Cookie"};
    const struct http_fields *client = &exchange->request.fields;
    TRY(http_fields_copy(fields, client, exchange->arena));
    remove_copied(&auth->base.filter, exchange, fields);
    remove_alike(fields, withheld, COUNT_OF(withheld));
    TRY(append_named(fields, client, SLICE("Authorization"), exchange->arena));
    return append_named(fields, client, SLICE("Cookie"), exchange->arena);
}

/* Whatever a proxy before weft has said, these describe the request that weft has routed. */
static int describe_request(struct exchange *exchange, struct http_fields *fields)
{
    const struct http_head *request = &exchange->original;
    const struct forwarding *forwarding = &exchange->forwarding;
    struct arena *arena = exchange->arena;
    TRY(http_fields_add(fields, arena, SLICE("X-Forwarded-Method"), request->method));
    TRY(http_fields_set(fields, arena, HTTP_FORWARDED_PROTO,
                        forwarding->secure ? SLICE("https") : SLICE("http")));
    TRY(http_fields_set(fields, arena, HTTP_FORWARDED_HOST, request->authority));
    TRY(http_fields_add(fields, arena, SLICE("X-Forwarded-Uri"), request->target));
    http_fields_remove(fields, HTTP_BIT(HTTP_FORWARDED_FOR));
    if (forwarding->client.ip.family != IP_NONE)
        TRY(http_fields_set(fields, arena, HTTP_FORWARDED_FOR, forwarding->client_text));
    return request_id_set_field(exchange, fields);
}

static int fetch_in_span(const struct forward_auth *auth, struct exchange *exchange,
                         struct fetch *fetch)
{
    struct span *span = span_open(exchange, SPAN_AUTH, NULL);
    if (!span)
        return upstream_fetch(auth->upstream, fetch);
    span->upstream_name = auth->config->upstream;
    span_describe(span, &fetch->request);
    span_propagate(span, exchange, &fetch->request.fields);
    int result = upstream_fetch(auth->upstream, fetch);
    bool has_failed = result < 0 && scope_check() == 0;
    span_close(span, result == 0 ? fetch->response.status : 0,
               has_failed ? FAILURE_AUTH_UNAVAILABLE : FAILURE_NONE, fetch->cause);
    return result;
}

static int ask(const struct forward_auth *auth, struct exchange *exchange, struct fetch *fetch)
{
    const struct forward_auth_config *config = auth->config;
    const struct upstream_config *upstream = auth->upstream->config;
    fetch->request = (struct http_head){.method = SLICE("GET"),
                                        .target = slice_of(config->path),
                                        .authority = config->host ? slice_of(config->host)
                                                                  : exchange->original.authority};
    TRY(add_client_fields(auth, exchange, &fetch->request.fields));
    TRY(describe_request(exchange, &fetch->request.fields));
    TRY(hash_key_read(&upstream->hash, exchange, &fetch->hash_key));
    fetch->applicant = (struct applicant){.priority = exchange->route->config->priority,
                                          .has_client_deadline = exchange->has_client_deadline};
    TRY(tenant_read(&upstream->queue.fair, exchange, &fetch->applicant.tenant));
    char storage[PROXY_HEADER_SIZE];
    if (upstream->proxy_protocol != PROXY_PROTOCOL_OFF)
        fetch->proxy_header =
            proxy_header_format(upstream->proxy_protocol, exchange->forwarding.client,
                                client_destination(exchange->client), storage);
    return UNLIKELY(exchange->trace) ? fetch_in_span(auth, exchange, fetch)
                                     : upstream_fetch(auth->upstream, fetch);
}

static int read_claim(struct exchange *exchange, const char *name, struct slice *value)
{
    const struct identity *earlier = ((const struct approval *)exchange->identity)->earlier;
    return earlier && earlier->read_claim ? earlier->read_claim(exchange, name, value) : 0;
}

/* NULL unless the service has let the request in. */
static const struct approval *approval_of(const struct exchange *exchange)
{
    const struct identity *identity = exchange->identity;
    return identity && identity->read_claim == read_claim ? (const struct approval *)identity
                                                          : NULL;
}

/* Under the names that Authelia, oauth2-proxy and their like use. */
static struct slice find_user(const struct http_fields *answer)
{
    static const char *const names[] = {"Remote-User", "X-Auth-Request-User", "X-Forwarded-User"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct slice user = http_fields_find(answer, slice_of(names[i]));
        if (user.size > 0)
            return user;
    }
    return SLICE("");
}

static int approve(const struct forward_auth *auth, struct exchange *exchange,
                   const struct http_fields *answer)
{
    struct arena *arena = exchange->arena;
    for (size_t i = 0; i < auth->config->copy.count; i++) {
        struct slice name = slice_of(auth->config->copy.items[i]);
        TRY(append_named(&exchange->request.fields, answer, name, arena));
        TRY(append_named(&exchange->original.fields, answer, name, arena));
    }
    struct approval *approval = arena_allocate(arena, sizeof *approval);
    if (!approval)
        return -ENOMEM;
    const struct identity *earlier = exchange->identity;
    *approval = (struct approval){
        {earlier ? earlier->user : find_user(answer), read_claim, earlier ? earlier->token : NULL},
        .earlier = earlier};
    TRY(append_named(&approval->cookies, answer, SLICE("Set-Cookie"), arena));
    exchange->identity = &approval->identity;
    return auth_allow(&auth->base);
}

static int send_to_sign_in(const struct forward_auth *auth, struct exchange *exchange,
                           const struct http_fields *answer)
{
    struct http_head response = {.status = 302};
    struct slice location;
    TRY(url_template_render(&auth->config->on_401.redirect, exchange, &location));
    TRY(http_fields_add(&response.fields, exchange->arena, SLICE("Location"), location));
    TRY(append_named(&response.fields, answer, SLICE("Set-Cookie"), exchange->arena));
    return exchange_respond(exchange, &response, TEXT_PLAIN, SLICE(""));
}

static int refuse(const struct forward_auth *auth, struct exchange *exchange,
                  const struct fetch *fetch)
{
    struct http_head response = {.status = fetch->response.status,
                                 .fields = fetch->response.fields};
    metric_count(auth->base.checks, response.status >= 500 ? AUTH_ERROR : AUTH_DENIED);
    if (response.status == 401 && GIVEN(auth->config, on_401))
        TRY(send_to_sign_in(auth, exchange, &response.fields));
    else
        TRY(exchange_respond(exchange, &response, TEXT_PLAIN, text_slice(&fetch->body)));
    return FILTER_ANSWERED;
}

/* The service's rules may take /public/../admin for a path under /public, while the application
 * does not, or the other way round. So neither spelling is safe to ask about. */
static bool has_dot_segment(struct slice target)
{
    return path_has_dot_segment(slice_split(&target, '?'));
}

/* What `copy` names changes in the original request too, or ${header.Remote-User} would be the
 * client's to choose. */
static int on_request(const struct filter *filter, struct exchange *exchange)
{
    const struct forward_auth *auth = own(filter);
    if (has_dot_segment(exchange->original.target))
        return auth_deny(&auth->base, exchange, FAILURE_BAD_REQUEST,
                         "Forward auth cannot ask about a path with a . or .. segment");
    FETCH(fetch, .arena = exchange->arena, .until_ns = fiber_after(auth->config->timeout_ns),
          .body_limit = ANSWER_LIMIT);
    int result = ask(auth, exchange, &fetch);
    remove_copied(filter, exchange, &exchange->request.fields);
    remove_copied(filter, exchange, &exchange->original.fields);
    if (result == 0)
        return fetch.response.status < 300 ? approve(auth, exchange, &fetch.response.fields)
                                           : refuse(auth, exchange, &fetch);
    if (scope_check() == 0 && log_limit_allows(auth->log_limit))
        log_warning("route %s: cannot ask upstream %s for access: %s",
                    exchange->route->config->name, auth->config->upstream,
                    fetch.cause ?: error_text(result));
    return auth_fail(&auth->base, exchange, result, fetch.cause);
}

/* The service may have renewed the session. */
static int on_response(const struct filter *filter, struct exchange *exchange,
                       struct http_head *response)
{
    (void)filter;
    const struct approval *approval = approval_of(exchange);
    if (LIKELY(!approval || approval->cookies.count == 0))
        return 0;
    /* The application's cookies come last, so that it can end the session. */
    struct http_fields fields;
    TRY(http_fields_copy(&fields, &approval->cookies, exchange->arena));
    for (uint32_t i = 0; i < response->fields.count; i++)
        TRY(http_fields_append(&fields, exchange->arena, response->fields.items[i]));
    response->fields = fields;
    return 0;
}

const struct filter *forward_auth_filter(struct route_builder *builder)
{
    const struct forward_auth_config *config = &builder->config->auth.forward;
    if (!config->upstream)
        return NULL;
    if (builder->server->upstreams.items[config->upstream_index].protocol == UPSTREAM_FASTCGI)
        diagnostics_error(builder->diagnostics, POSITION_OF(config, upstream),
                          "forward needs an upstream that speaks HTTP, and %s speaks fastcgi",
                          config->upstream);
    struct filter hooks = {
        .on_request = on_request, .on_request_trailers = remove_copied, .on_response = on_response};
    return &ROUTE_NEW(builder, struct forward_auth, auth_filter_init(builder, "forward", hooks),
                      config, builder->upstreams[config->upstream_index],
                      ROUTE_NEW(builder, struct log_limit, 0))
                ->base.filter;
}
