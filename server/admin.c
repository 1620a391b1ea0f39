#include "server/admin.h"

#include "http/admin_access.h"
#include "sched/dump.h"
#include "server/admin_lifecycle.h"
#include "server/admin_page.h"
#include "server/admin_requests.h"
#include "server/exchange.h"
#include "server/scrape.h"

int admin_say(struct exchange *exchange, unsigned status, struct slice words)
{
    return exchange_respond(exchange, &(struct http_head){.status = status}, TEXT_PLAIN, words);
}

int admin_send_json(struct exchange *exchange, const struct text *json)
{
    if (json->failed)
        return -ENOMEM;
    return exchange_respond(exchange, &(struct http_head){.status = 200}, SLICE("application/json"),
                            text_slice(json));
}

static int show_health(const struct admin_call *call)
{
    return admin_say(call->exchange, 200, SLICE("ok\n"));
}

static int show_readiness(const struct admin_call *call)
{
    return call->control->ready ? show_health(call)
                                : admin_say(call->exchange, 503, SLICE("shutting down\n"));
}

static int show_page(const struct admin_call *call)
{
    return admin_send_page(call->exchange, 200);
}

static int show_fibers(const struct admin_call *call)
{
    TEXT(dump);
    TRY(dump_scheduler(&dump));
    return admin_say(call->exchange, 200, text_slice(&dump));
}

static const struct admin_route {
    const char *method, *path; /* a * in the path stands for any text */
    int (*answer)(const struct admin_call *call);
    bool is_open;
} routes[] = {
    {"GET", "/metrics", scrape_answer, true},
    {"GET", "/healthz", show_health, true},
    {"GET", "/readyz", show_readiness, true},
    {"GET", "/", show_page, false},
    {"GET", "/components", admin_show_components, false},
    {"POST", "/components/*/restart", admin_restart_component, false},
    {"POST", "/reload", admin_reload, false},
    {"GET", "/requests", admin_show_requests, false},
    {"DELETE", "/requests/*", admin_cancel_request, false},
    {"GET", "/fibers", show_fibers, false},
};

static bool path_fits(struct slice path, const char *pattern, struct slice *name)
{
    struct slice after = slice_of(pattern), before = slice_split(&after, '*');
    if (!strchr(pattern, '*'))
        return slice_equals(path, before);
    if (path.size <= before.size + after.size || !slice_starts_with(path, before))
        return false;
    *name = (struct slice){path.data + before.size, path.size - before.size - after.size};
    return slice_equals((struct slice){name->data + name->size, after.size}, after);
}

static int decode_name(struct slice *name, struct arena *arena)
{
    char *decoded = arena_allocate(arena, name->size + 1);
    if (!decoded)
        return -ENOMEM;
    *name = slice_percent_decode(*name, decoded);
    return 0;
}

static int refuse(struct exchange *exchange, unsigned status, const char *words, const char *name,
                  const char *value)
{
    struct http_head response = {.status = status};
    if (name)
        TRY(http_fields_add(&response.fields, exchange->arena, slice_of(name), slice_of(value)));
    return exchange_respond(exchange, &response, TEXT_PLAIN,
                            ARENA_JOIN(exchange->arena, slice_of(words), SLICE("\n")));
}

static struct admin_refusal check_access(struct admin *admin, const struct http_head *request)
{
    const struct generation *generation = control_current(admin->control);
    if (!generation)
        return (struct admin_refusal){503, "weft is shutting down."};
    struct admin_access access = admin_access_for(&admin->config.address, generation->admin_token);
    return admin_access_check(&access, request);
}

static int answer(struct admin *admin, const struct admin_route *route, struct admin_call *call)
{
    struct exchange *exchange = call->exchange;
    struct admin_refusal refusal =
        route->is_open ? (struct admin_refusal){0} : check_access(admin, &exchange->request);
    if (refusal.status == 401 && route->answer == show_page)
        return admin_send_page(exchange, refusal.status);
    if (refusal.status)
        return refuse(exchange, refusal.status, refusal.reason,
                      refusal.status == 401 ? "WWW-Authenticate" : NULL, ADMIN_CHALLENGE);

    struct slice method = exchange->request.method;
    bool reads = strcmp(route->method, "GET") == 0;
    if (!slice_equals(method, slice_of(route->method)) &&
        !(reads && slice_equals(method, SLICE("HEAD"))))
        return refuse(exchange, 405, "This route takes another method.", "Allow",
                      reads ? "GET, HEAD" : route->method);
    TRY(decode_name(&call->name, exchange->arena));
    return route->answer(call);
}

static int list_routes(struct exchange *exchange)
{
    TEXT(words);
    text_add(&words, SLICE("This is weft's admin port. It has:\n"));
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        text_format(&words, "  %s %s\n", routes[i].method, routes[i].path);
    return admin_say(exchange, 404, text_slice(&words));
}

static int handle(struct exchange *exchange)
{
    struct admin *admin = CONTAINER_OF(exchange->route, struct admin, route);
    struct slice target = exchange->request.target, path = slice_split(&target, '?');
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        struct admin_call call = {.exchange = exchange, .control = admin->control};
        if (path_fits(path, routes[i].path, &call.name))
            return answer(admin, &routes[i], &call);
    }
    return list_routes(exchange);
}

void admin_init(struct admin *admin, const struct location *address, struct control *control)
{
    *admin = (struct admin){
        .control = control,
        .binding = {.config = &admin->config},
        .config = {.name = "admin",
                   .address = *address,
                   .half_close = true,
                   .timeouts = {.head_ns = 30 * SECOND, .keepalive_ns = 300 * SECOND}},
    };
    route_init_internal(&admin->route, handle);
    admin->listener = listener_create(&admin->binding, &control->commons);
    admin->listener->only_route = &admin->route;
}
