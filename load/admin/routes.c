#include "load/admin/routes.h"

#include "base/error.h"
#include "config/value/units.h"
#include "http/admin/metrics_page.h"

#include <jansson.h>
#include <stdlib.h>

struct call {
    struct admin_reply *reply;
    const struct http_head *request;
    struct slice body;
    struct phase_runner *runner;
};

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
    struct controls controls = controls_get(call->runner);
    json_t *json = json_pack("{ss? so? so?}", "phase", controls.phase, "rate",
                             controls.rate > 0 ? json_real(controls.rate) : NULL, "concurrency",
                             controls.phase ? json_integer(controls.concurrency) : NULL);
    char *dump = json_dumps(json, JSON_REAL_PRECISION(15));
    if (dump)
        admin_reply_write(call->reply, 200, "application/json", dump);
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

static void change(const struct call *call,
                   int (*set)(struct phase_runner *, double, struct problem *))
{
    struct problem problem;
    double value = 0;
    int result = parse_value(call->body, &value, &problem);
    if (result == 0)
        result = set(call->runner, value, &problem);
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

static const struct entry {
    struct admin_route route;
    void (*answer)(const struct call *call);
} entries[] = {
    {{"GET", "/metrics", ADMIN_OPEN}, show_metrics},
    {{"GET", "/healthz", ADMIN_OPEN}, show_ok},
    {{"GET", "/readyz", ADMIN_OPEN}, show_ok},
    {{"GET", "/controls", ADMIN_GUARDED}, show_controls},
    {{"PUT", "/controls/rate", ADMIN_GUARDED}, change_rate},
    {{"PUT", "/controls/concurrency", ADMIN_GUARDED}, change_concurrency},
};

void admin_reply_to(struct admin_reply *reply, const struct http_head *request, struct slice body,
                    const struct admin_access *access, struct phase_runner *runner)
{
    const struct entry *entry = admin_dispatch(ADMIN_TABLE(entries), access, request, NULL, reply);
    if (!reply->status)
        entry->answer(&(struct call){reply, request, body, runner});
}
