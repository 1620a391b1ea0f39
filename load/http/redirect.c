#include "load/http/redirect.h"

#include "base/strings/url_reference.h"
#include "load/http/transport.h"
#include "load/script/detail.h"
#include "load/script/script_internal.h"

/* One redirect, on its way to the next request. */
struct hop {
    const struct load_attempt *attempt;
    const struct http_response *response;
    struct arena *arena;
    unsigned from, to; /* targets */
    const char **detail;
};

bool is_redirect(const struct http_head *head)
{
    unsigned status = head->status;
    return ((status >= 301 && status <= 303) || status == 307 || status == 308) &&
           http_fields_find(&head->fields, SLICE("Location")).data;
}

static int refuse(const struct hop *hop, const char *before, struct slice name, const char *after)
{
    struct detail detail = detail_begin(hop->attempt->user, hop->response->request);
    text_add(&detail.text, slice_of(before));
    detail_add_name(&detail.text, name);
    text_add(&detail.text, slice_of(after));
    *hop->detail = detail_end(&detail);
    return -EINVAL;
}

static const struct http_target *target_at(const struct hop *hop, unsigned index)
{
    return http_target_of(hop->attempt->user->workload->targets.items[index]);
}

/* The Host of requests to that target. */
static struct slice authority_at(const struct hop *hop, unsigned index)
{
    const struct http_request *first = hop->attempt->request;
    const struct http_target *target = target_at(hop, index);
    if (index == hop->attempt->op->target)
        return first->head.authority;
    return target->host.size ? target->host : slice_of(target->url->authority);
}

static bool is_origin_of(const struct hop *hop, unsigned index, const struct url *url)
{
    const struct url *own = target_at(hop, index)->url;
    struct slice host = authority_at(hop, index);
    return url->scheme == own->scheme &&
           (location_equals(&url->location, &own->location) ||
            slice_equals_ignoring_case(host, slice_of(url->authority)) ||
            slice_equals_ignoring_case(host, slice_of(location_format(&url->location).text)));
}

/* Two targets may share an origin, and differ in their TLS settings. */
static bool find_target(struct hop *hop, const struct url *url)
{
    if (is_origin_of(hop, hop->to = hop->from, url) ||
        is_origin_of(hop, hop->to = hop->attempt->op->target, url))
        return true;
    for (hop->to = 0; hop->to < hop->attempt->user->workload->targets.count; hop->to++)
        if (is_origin_of(hop, hop->to, url))
            return true;
    return false;
}

static int choose_target(struct hop *hop, const struct url_reference *location)
{
    struct slice usual = hop->response->request->is_https ? SLICE("https") : SLICE("http");
    struct slice scheme = location->scheme.data ? location->scheme : usual;
    struct slice authority = location->authority;
    hop->to = hop->from;
    if (!authority.data && slice_equals_ignoring_case(scheme, usual))
        return 0;
    while (authority.data && memchr(authority.data, '@', authority.size))
        slice_split(&authority, '@');
    struct slice origin = ARENA_JOIN(hop->arena, scheme, SLICE("://"), authority);
    if (!origin.data)
        return -ENOMEM;
    struct url url;
    struct problem problem;
    if (url_parse(origin, hop->arena, &url, &problem) < 0)
        return refuse(hop, "it leads to ", origin, ", which is no HTTP server");
    if (!find_target(hop, &url))
        return refuse(hop, "it leads to ", origin, ", which is not among the targets");
    return 0;
}

static int read_location(struct hop *hop, struct slice *path)
{
    const struct http_fields *fields = &hop->response->head->fields;
    uint32_t index = 0;
    struct slice text = http_fields_next(fields, SLICE("Location"), &index), other;
    while ((other = http_fields_next(fields, SLICE("Location"), &index)).data)
        if (!slice_equals(text, other))
            return refuse(hop, "it has two Location headers that differ", SLICE(""), "");
    struct url_reference location;
    TRY(url_reference_resolve(text, hop->response->request->head.target, hop->arena, &location));
    *path = location.target;
    return choose_target(hop, &location);
}

static bool turns_into_get(unsigned status, struct slice method)
{
    if (status == 303)
        return !slice_equals(method, SLICE("GET")) && !slice_equals(method, SLICE("HEAD"));
    return status < 303 && slice_equals(method, SLICE("POST"));
}

static void turn_into_get(struct http_request *request)
{
    static const struct slice about_body[] = {
        SLICE_INIT("Content-Type"), SLICE_INIT("Content-Encoding"), SLICE_INIT("Content-Language"),
        SLICE_INIT("Content-Location"), SLICE_INIT("Expect")};
    for (size_t i = 0; i < COUNT_OF(about_body); i++)
        http_fields_remove_named(&request->head.fields, about_body[i]);
    request->head.method = SLICE("GET");
    request->head.length = 0;
    request->head.has_length = request->head.has_body = false;
    request->body = (struct slice){0};
    request->segments = NULL;
    request->is_idempotent = true;
}

/* Credentials stay away for the rest of the chain, even if it comes back. */
static void move_to_other_origin(const struct hop *hop, struct http_request *request)
{
    http_fields_remove(&request->head.fields,
                       HTTP_BIT(HTTP_AUTHORIZATION) | HTTP_BIT(HTTP_PROXY_AUTHORIZATION));
    request->own_cookies = (struct slice){0};
    request->head.authority = authority_at(hop, hop->to);
    request->is_https = target_at(hop, hop->to)->url->scheme == URL_HTTPS;
}

static int make_request(struct hop *hop, struct http_request *next)
{
    *next = *hop->response->request;
    TRY(read_location(hop, &next->head.target));
    TRY(http_fields_copy(&next->head.fields, &next->head.fields, hop->arena));
    http_fields_remove(&next->head.fields, HTTP_BIT(HTTP_COOKIE));
    if (turns_into_get(hop->response->head->status, next->head.method))
        turn_into_get(next);
    if (hop->to != hop->from)
        move_to_other_origin(hop, next);
    return 0;
}

/* NULL when memory is out. */
static struct cookie_jar *jar_of(struct redirect_chain *chain, const struct load_attempt *attempt)
{
    const struct script *script = attempt->op->script;
    if (!script || script->is_daemon)
        return &chain->jar;
    if (!attempt->user->phase->keeps_cookies) {
        const struct cookie_jar *of_setup = chain->count ? NULL : user_state_jar(attempt->user);
        return of_setup && cookie_jar_copy(&chain->jar, of_setup) < 0 ? NULL : &chain->jar;
    }
    struct user_memory *memory = user_state_memory(attempt->user);
    return memory ? &memory->jar : NULL;
}

int redirect_follow(struct redirect_chain *chain, const struct load_attempt *attempt,
                    const struct http_response *response, struct arena *arena, const char **detail)
{
    struct hop hop = {attempt, response, arena, chain->count ? chain->target : attempt->op->target,
                      .detail = detail};
    struct cookie_jar *jar = jar_of(chain, attempt);
    struct http_request *next = arena_allocate(arena, sizeof *next);
    if (!jar || !next)
        return -ENOMEM;
    if (!response->request->ignores_cookies)
        TRY(response_store_cookies(response, jar));
    char digits[DECIMAL_SIZE];
    if (chain->count == response->request->redirects)
        return refuse(&hop, "there are more than ", slice_from_number(digits, chain->count),
                      " in a row");
    TRY(make_request(&hop, next));
    TRY(request_add_cookies(next, jar, arena));
    chain->next = next;
    chain->target = hop.to;
    chain->count++;
    return 0;
}

void redirect_chain_release(struct redirect_chain *chain)
{
    cookie_jar_release(&chain->jar);
}
