#include "load/admin_routes.h"

#include "base/error.h"
#include "config/units.h"
#include "http/metrics_page.h"

#include <jansson.h>
#include <stdlib.h>

struct call {
    struct admin_reply *reply;
    const struct http_head *request;
    struct slice body;
    struct lane *lane;
};

struct route {
    const char *path, *methods;
    enum { OPEN, GUARDED } access;
    void (*answer)(const struct call *call);
};

static void add_field(struct admin_reply *reply, const char *name, const char *value)
{
    if (http_fields_add(&reply->fields, reply->arena, slice_of(name), slice_of(value)) < 0)
        reply->body.failed = true;
}

static void say_as(struct admin_reply *reply, unsigned status, const char *type, const char *words)
{
    reply->status = status;
    add_field(reply, "Content-Type", type);
    text_format(&reply->body, "%s\n", words);
}

void admin_reply_say(struct admin_reply *reply, unsigned status, const char *words)
{
    say_as(reply, status, "text/plain; charset=utf-8", words);
}

static void show_ok(const struct call *call)
{
    admin_reply_say(call->reply, 200, "ok");
}

static void show_metrics(const struct call *call)
{
    struct admin_reply *reply = call->reply;
    reply->status = 200;
    if (metrics_page_write(&call->request->fields, &reply->fields, reply->arena, &reply->body) < 0)
        reply->body.failed = true;
}

static void show_controls(const struct call *call)
{
    struct controls controls = controls_get(call->lane);
    json_t *json = json_pack("{ss? so? so?}", "phase", controls.phase, "rate",
                             controls.rate > 0 ? json_real(controls.rate) : NULL, "concurrency",
                             controls.phase ? json_integer(controls.concurrency) : NULL);
    char *dump = json_dumps(json, JSON_REAL_PRECISION(15));
    if (dump)
        say_as(call->reply, 200, "application/json", dump);
    else
        admin_reply_say(call->reply, 500, error_text(-ENOMEM));
    free(dump);
    json_decref(json);
}

static int parse_json_value(struct slice body, double *value, struct problem *problem)
{
    json_t *json = json_loadb(body.data, body.size, JSON_REJECT_DUPLICATES, NULL);
    int result = json ? json_unpack(json, "{sF!}", "value", value) : -1;
    json_decref(json);
    return result < 0 ? problem_set(problem, -EINVAL, "a JSON body must be {\"value\": NUMBER}")
                      : 0;
}

static bool is_blank(char letter)
{
    return letter == ' ' || letter == '\t' || letter == '\r' || letter == '\n';
}

static int parse_value(struct slice body, double *value, struct problem *problem)
{
    while (body.size > 0 && is_blank(body.data[0]))
        body = slice_after(body, 1);
    while (body.size > 0 && is_blank(body.data[body.size - 1]))
        body.size--;
    if (body.size == 0)
        return problem_set(problem, -EINVAL, "the body must be a number, as in 500 or 10k");
    return body.data[0] == '{' ? parse_json_value(body, value, problem)
                               : number_parse(body, value, problem);
}

static void change(const struct call *call, int (*set)(struct lane *, double, struct problem *))
{
    struct problem problem;
    double value = 0;
    int result = parse_value(call->body, &value, &problem);
    if (result == 0)
        result = set(call->lane, value, &problem);
    if (result == 0)
        show_controls(call);
    else
        admin_reply_say(call->reply, result == -EPERM ? 409 : 400, problem.text);
}

static void change_rate(const struct call *call)
{
    change(call, controls_set_rate);
}

static void change_concurrency(const struct call *call)
{
    change(call, controls_set_concurrency);
}

static const struct route *find_route(struct slice target)
{
    static const struct route routes[] = {
        {"/metrics", "GET, HEAD", OPEN, show_metrics},
        {"/healthz", "GET, HEAD", OPEN, show_ok},
        {"/readyz", "GET, HEAD", OPEN, show_ok},
        {"/controls", "GET, HEAD", GUARDED, show_controls},
        {"/controls/rate", "PUT", GUARDED, change_rate},
        {"/controls/concurrency", "PUT", GUARDED, change_concurrency},
    };
    struct slice path = slice_split(&target, '?');
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        if (slice_equals(path, slice_of(routes[i].path)))
            return &routes[i];
    return NULL;
}

static void refuse_access(struct admin_reply *reply, struct admin_refusal refusal)
{
    admin_reply_say(reply, refusal.status, refusal.reason);
    if (refusal.status == 401)
        add_field(reply, "WWW-Authenticate", ADMIN_CHALLENGE);
}

static void refuse_method(struct admin_reply *reply, const struct route *route)
{
    text_add(&reply->body, SLICE("This route takes only "));
    admin_reply_say(reply, 405, route->methods);
    add_field(reply, "Allow", route->methods);
}

void admin_reply_to(struct admin_reply *reply, const struct http_head *request, struct slice body,
                    const struct admin_access *access, struct lane *lane)
{
    const struct route *route = find_route(request->target);
    struct admin_refusal refusal = admin_access_check(access, request);
    if (!route)
        admin_reply_say(reply, 404,
                        "This is the admin port of weft load. Try /metrics, /healthz, /readyz or "
                        "/controls, or PUT to /controls/rate or /controls/concurrency.");
    else if (route->access == GUARDED && refusal.status)
        refuse_access(reply, refusal);
    else if (!http_list_has(slice_of(route->methods), request->method))
        refuse_method(reply, route);
    else
        route->answer(&(struct call){reply, request, body, lane});
}
