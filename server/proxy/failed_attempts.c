#include "server/proxy/failed_attempts.h"

#include "base/text.h"
#include "server/request/route.h"

enum { MOST_KEPT = 16 };

static void keep(struct exchange *exchange, struct failed_attempt failed)
{
    if (!exchange->outcome.failed_attempts.items)
        exchange->outcome.failed_attempts.items =
            arena_array(exchange->arena, MOST_KEPT, sizeof failed);
    if (!exchange->outcome.failed_attempts.items)
        return;
    exchange->outcome.failed_attempts.count =
        MIN(exchange->outcome.failed_attempts.count + 1, MOST_KEPT);
    exchange->outcome.failed_attempts.items[exchange->outcome.failed_attempts.count - 1] = failed;
}

void failed_attempts_add(const struct proxy_attempt *attempt, int result)
{
    struct exchange *exchange = attempt->exchange;
    bool is_retried = result > 0;
    struct failed_attempt failed = {attempt->server_name, attempt->failure, attempt->cause, 0};
    if (!failed.server_name || failed.failure == FAILURE_INTERNAL ||
        (is_retried && attempt_met_routine_close(attempt)))
        return;
    if (!failed.failure && is_retried) {
        failed.status = attempt->response.status;
    } else if (!failed.failure) {
        if (result != -ETIMEDOUT || exchange->has_client_deadline)
            return;
        failed.failure = FAILURE_DEADLINE;
        failed.cause = exchange_name_limit(exchange, "deadline",
                                           duration_format(exchange->route->config->deadline_ns));
    }
    keep(exchange, failed);
}

static void describe(struct text *line, const struct failed_attempt *attempt)
{
    text_format(line, "server %s: ", attempt->server_name);
    if (attempt->failure)
        text_add(line, slice_of(failure_info(attempt->failure)->meaning));
    else
        text_format(line, "The upstream answered %u", attempt->status);
    if (attempt->cause)
        text_format(line, ": %s", attempt->cause);
}

void failed_attempts_log(struct failed_attempts_log *log, const struct exchange_outcome *outcome,
                         bool was_answered)
{
    if (!log_limit_allows(was_answered ? &log->recoveries : &log->failures))
        return;
    TEXT(line);
    for (size_t i = 0; i < outcome->failed_attempts.count; i++) {
        text_add(&line, i > 0 ? SLICE("; then ") : SLICE(""));
        describe(&line, &outcome->failed_attempts.items[i]);
    }
    if (was_answered)
        text_format(&line, "; then server %s answered %u", outcome->server_name, outcome->status);
    log_warning("route %s, %.*s", outcome->route_name, SLICE_FORMAT(text_slice(&line)));
}
