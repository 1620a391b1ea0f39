#include "server/upstream/health_check.h"

#include "base/log.h"
#include "base/thread.h"
#include "http/fastcgi/cgi.h"
#include "net/proxy_protocol.h"
#include "sched/supervisor.h"
#include "server/upstream/outlier.h"
#include "server/upstream/upstream_server.h"

struct check {
    const struct upstream_server *server;
    const struct health_config *config;
    struct slice proxy_header;
    uint64_t until_ns;
    struct problem problem; /* why it failed */
};

/* `cause` may be NULL. */
static int fail(struct check *check, int error, const char *cause)
{
    if (!cause)
        cause = error == -ETIME || error == -ETIMEDOUT ? "No answer in time" : error_text(error);
    return problem_set(&check->problem, error, "%s", cause);
}

static int check_connection(struct check *check)
{
    const struct http_endpoint *endpoint = &check->server->endpoint;
    struct http_connect_options options = {check->until_ns, endpoint->version,
                                           .proxy_header = check->proxy_header,
                                           .skips_alpn = endpoint->version != HTTP_2};
    struct http_connect_report report = {0};
    struct http_connection connection;
    int result = http_connect(&connection, endpoint, &options, &report);
    if (result < 0)
        return fail(check, result, report.cause);
    result = stream_drain(connection.stream);
    stream_close(connection.stream, STREAM_DROP);
    return result < 0 ? fail(check, result, NULL) : 0;
}

/* php-fpm knows its ping.path by SCRIPT_NAME, and looks at that only if there is a file name. */
static int name_script(struct http_fields *variables, struct arena *arena, struct slice target)
{
    struct slice path = slice_split(&target, '?');
    TRY(cgi_set(variables, arena, "SCRIPT_NAME", path));
    return cgi_set(variables, arena, "SCRIPT_FILENAME", path);
}

static int ask(const struct check *check, struct http_channel *channel, struct http_head *response)
{
    const char *host = check->config->host;
    struct http_head request = {.method = SLICE("GET"),
                                .target = slice_of(check->config->path),
                                .authority = slice_of(host ? host : check->server->url->authority),
                                .closes = true};
    TRY(http_fields_add(&request.fields, channel->arena, SLICE("User-Agent"),
                        SLICE("weft-health-check")));
    struct http_fields variables = {0};
    if (check->server->endpoint.version == HTTP_FASTCGI) {
        TRY(name_script(&variables, channel->arena, request.target));
        request.cgi_variables = &variables;
    }
    TRY(http_write_head(channel, &request));
    do
        TRY(http_read_head(channel, response, check->until_ns));
    while (http_status_is_interim(response->status));
    return 0;
}

/* Hanging up on a server that is still writing would fill its log with resets. */
static void skim_body(const struct check *check, struct http_channel *channel)
{
    enum { SKIM_LIMIT = 64 << 10 };
    struct slice piece;
    size_t total = 0;
    while (total < SKIM_LIMIT && http_read_body(channel, &piece, check->until_ns) > 0)
        total += piece.size;
}

static int check_status(struct check *check, unsigned status)
{
    for (size_t i = 0; i < check->config->statuses.count; i++) {
        struct status_range range = check->config->statuses.items[i];
        if (status >= range.first && status <= range.last)
            return 0;
    }
    return problem_set(&check->problem, -EPROTO, "Status %u", status);
}

static int check_call(struct check *check, struct http_pool *pool)
{
    SCOPE(checking, SCOPE_FAIL_FAST, check->until_ns);
    ARENA(arena, 1024);
    struct http_call_options options = {
        .arena = &arena, .connect_until_ns = check->until_ns, .proxy_header = check->proxy_header};
    AT_EXIT(http_call_close) struct http_call call;
    int result = http_call_open(&call, pool, &options);
    if (result < 0)
        return fail(check, result, call.report.cause);
    struct http_head response = {0};
    result = ask(check, call.channel, &response);
    if (result < 0)
        return fail(check, result, call.channel->cause);
    skim_body(check, call.channel);
    return check_status(check, response.status);
}

static void destroy_pool(struct http_pool **pool)
{
    http_pool_destroy(*pool);
}

/* An HTTP/2 connection is a strand, which must end before its pool does. */
static int check_path(struct check *check)
{
    struct http_endpoint endpoint = check->server->endpoint;
    AT_EXIT(destroy_pool)
    struct http_pool *pool = http_pool_create(&endpoint, HTTP_POOL_PER_WORKER, 0);
    if (!pool)
        return fail(check, -ENOMEM, NULL);
    SUPERVISOR(connection);
    endpoint.supervisor = &connection;
    return check_call(check, pool);
}

static int run_check(struct check *check)
{
    check->until_ns = fiber_after(check->config->timeout_ns);
    return check->config->path ? check_path(check) : check_connection(check);
}

static void turn_healthy(struct upstream_server *server)
{
    outlier_reset(&server->health, fiber_now());
    server->health.arrived_ns = fiber_now();
    server->health.unhealthy = false;
    log_info("upstream %s, server %s: healthy%s", server->upstream->name, server->name.text,
             server->health.awaits_check ? "" : " again");
}

static void turn_unhealthy(struct upstream_server *server, const char *cause)
{
    server->health.unhealthy = true;
    log_warning("upstream %s, server %s: unhealthy: %s", server->upstream->name, server->name.text,
                cause);
}

static void record_check(struct upstream_server *server, const struct check *check, bool passed)
{
    struct server_health *health = &server->health;
    unsigned contrary = passed == health->unhealthy ? health->contrary_checks + 1 : 0;
    bool turns = health->awaits_check ||
                 contrary >= (passed ? check->config->healthy : check->config->unhealthy);
    if (contrary > 0 || health->contrary_checks > 0)
        health->contrary_checks = turns ? 0 : contrary;
    if (!turns)
        return;
    if (passed)
        turn_healthy(server);
    else
        turn_unhealthy(server, check->problem.text);
    health->awaits_check = false;
}

/* Up to a tenth either way, so that the checks of many servers drift apart. */
static uint64_t jitter(uint64_t interval_ns)
{
    return interval_ns - interval_ns / 10 + random_below(thread_random(), interval_ns / 5);
}

int health_check_run(void *argument)
{
    struct upstream_server *server = argument;
    struct check check = {.server = server, .config = &server->upstream->health};
    char storage[PROXY_HEADER_SIZE];
    struct ip_port nobody = {0};
    if (server->upstream->proxy_protocol != PROXY_PROTOCOL_OFF)
        check.proxy_header =
            proxy_header_format(server->upstream->proxy_protocol, nobody, nobody, storage);

    for (uint64_t due_ns = fiber_now(); fiber_sleep_until(due_ns) == 0 && !*server->retired;) {
        due_ns = fiber_after(jitter(check.config->interval_ns));
        uint64_t began_ns = fiber_now();
        int result = run_check(&check);
        if (scope_check() < 0 || *server->retired)
            break;
        /* A shortage in weft says nothing of the server, and would take out all of them at once. */
        if (error_is_shortage(result)) {
            log_warning_limited("upstream %s goes without health checks: %s",
                                server->upstream->name, error_text(result));
            continue;
        }
        metric_count(server->checks, result == 0 ? IO_RESULT_OK : IO_RESULT_ERROR);
        record_check(server, &check, result == 0);
        if (result == 0)
            server->passed_ns = began_ns;
    }
    return 0;
}
