#include "server/explain/explain.h"

#include "base/exit.h"
#include "base/log.h"
#include "sched/runtime.h"
#include "server/explain/dry_run.h"
#include "server/explain/sample_request.h"
#include "server/request/failure_map.h"

#include <stdio.h>

enum { LISTED_LIMIT = 5 };

struct explanation {
    const struct generation *generation;
    struct sample_request request;
    struct arena *arena;
    struct text *report;
};

static void add_list(struct text *report, const char *const *items, size_t count)
{
    for (size_t i = 0; i < MIN(count, LISTED_LIMIT); i++)
        text_format(report, "%s%s", i ? " or " : "", items[i]);
    if (count > LISTED_LIMIT)
        text_format(report, " or %zu more", count - LISTED_LIMIT);
}

static void add_named_reason(struct text *report, const char *kind,
                             const struct named_condition *condition)
{
    text_format(report, "%s %s ", kind, condition->name);
    if (condition->equals)
        text_format(report, "is not \"%s\"", condition->equals);
    else if (condition->regex)
        text_format(report, "does not match the regex %s", regex_text(condition->regex));
    else
        text_add(report, condition->present ? SLICE("is absent") : SLICE("is present"));
}

static void add_reason(struct text *report, const struct match_config *match,
                       const struct mismatch *mismatch)
{
    switch (mismatch->key) {
    case MATCH_NONE:
        text_add(report, SLICE("the request is ambiguous, and a stricter route may match too"));
        break;
    case MATCH_HOST:
        text_add(report, SLICE("the host is not "));
        add_list(report, match->hosts.items, match->hosts.count);
        break;
    case MATCH_PATH:
        text_add(report, SLICE("the path is not "));
        add_list(report, match->paths.items, match->paths.count);
        break;
    case MATCH_PREFIX:
        text_add(report, SLICE("the path is not under the prefix "));
        add_list(report, match->prefixes.items, match->prefixes.count);
        break;
    case MATCH_REGEX:
        text_format(report, "the path does not match the regex %s", regex_text(match->regex));
        break;
    case MATCH_METHOD:
        text_add(report, SLICE("the method is not "));
        add_list(report, match->methods.items, match->methods.count);
        break;
    case MATCH_HEADER:
        add_named_reason(report, "the header", mismatch->named);
        break;
    case MATCH_QUERY:
        add_named_reason(report, "the query parameter", mismatch->named);
        break;
    case MATCH_COOKIE:
        add_named_reason(report, "the cookie", mismatch->named);
        break;
    case MATCH_CLIENT:
        text_add(report, SLICE("the client is in none of its ranges"));
        break;
    case MATCH_SCHEME:
        text_format(report, "the scheme is not %s",
                    match->scheme == SCHEME_HTTP ? "http" : "https");
        break;
    case MATCH_LISTENER:
        text_format(report, "the listener is not %s", match->listener);
        break;
    }
}

static void add_route(struct text *report, const struct route_config *route)
{
    struct position position = route->section.position;
    text_format(report, "%s (%s:%u)", route->name, position.source, position.line);
}

static int add_choice(struct text *report, const struct router *router,
                      const struct route_query *query, const struct route_choice *choice)
{
    for (size_t i = 0; i < choice->route; i++) {
        struct mismatch mismatch;
        TRY(router_explain(router, query, choice, i, &mismatch));
        add_route(report, &router->routes[i]);
        text_add(report, SLICE(" is skipped: "));
        add_reason(report, &router->routes[i].match, &mismatch);
        text_add(report, SLICE("\n"));
    }
    if (choice->route == router->count) {
        text_add(report, SLICE("No route matches\n"));
    } else {
        add_route(report, &router->routes[choice->route]);
        text_add(report, SLICE(" takes the request\n"));
    }
    return 0;
}

static int route_and_run(const struct explanation *explanation, struct exchange *exchange)
{
    const struct generation *generation = explanation->generation;
    const struct router *router = &generation->router;
    TRY(forwarding_begin(exchange, &generation->site));
    if (!http_fields_has(&exchange->original.fields, HTTP_FORWARDED_PROTO))
        exchange->forwarding.secure = explanation->request.secure;
    text_format(explanation->report, "%.*s %s://%.*s%.*s from %.*s on the listener %s\n\n",
                SLICE_FORMAT(exchange->original.method),
                exchange->forwarding.secure ? "https" : "http",
                SLICE_FORMAT(exchange->original.authority), SLICE_FORMAT(exchange->original.target),
                SLICE_FORMAT(exchange->forwarding.client_text), exchange->client->listener_name);

    struct route_query query = {&exchange->original, exchange->client->listener_index,
                                exchange->forwarding.secure, exchange->arena,
                                &exchange->forwarding.client.ip};
    struct route_choice choice;
    int result = router_choose(router, &query, &choice);
    if (result < 0) {
        exchange_fail(exchange, failure_of_request(result), choice.cause);
        text_add(explanation->report, SLICE("The request is refused before a route is chosen\n"));
        choice.route = router->count;
    } else {
        TRY(add_choice(explanation->report, router, &query, &choice));
    }
    exchange->match.path_interpretation = choice.interpretation;
    route_dry_run(exchange, generation, choice.route, explanation->report);
    return explanation->report->failed ? -ENOMEM : 0;
}

static int run(void *argument)
{
    static const _Atomic uint64_t not_draining = NEVER;
    const struct explanation *explanation = argument;
    const struct sample_request *request = &explanation->request;
    struct client_extras *extras = NULL;
    struct client client = {
        .peer.ip = request->peer,
        .fd = -1,
        .listener_name =
            explanation->generation->config->listeners.items[request->listener_index].name,
        .listener_index = request->listener_index,
        .idle_until_ns = &not_draining,
        .extras = &extras};
    struct exchange exchange = {explanation->arena, &client, .original = request->head};
    int result = route_and_run(explanation, &exchange);
    if (result < 0)
        log_error("cannot explain the request: %s", error_text(result));
    return result;
}

int explain_request(const struct generation *generation, const struct arguments *arguments)
{
    AT_EXIT(arena_release) struct arena arena = {0};
    TEXT(report);
    struct explanation explanation = {generation, .arena = &arena, .report = &report};
    struct problem problem;
    if (sample_request_parse(&explanation.request, arguments->options, generation->config, &arena,
                             &problem) < 0)
        return usage_error(arguments, "%s", problem.text);

    /* Filters run on a fiber, but these do no I/O, so the backend that works everywhere will do. */
    enum io_backend io = IO_BACKEND_EPOLL;
    if (runtime_run(&(struct runtime_options){.workers = 1, .io = &io}, run, &explanation) < 0)
        return EXIT_STATUS_FAILED;
    fputs(report.data, stdout);
    return EXIT_STATUS_OK;
}
