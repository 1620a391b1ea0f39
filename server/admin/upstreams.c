#include "server/admin/upstreams.h"

#include "base/log.h"
#include "base/strings/json_text.h"
#include "sched/offload.h"
#include "server/upstream/idle_reaper.h"
#include "server/upstream/upstream.h"

#include <stdarg.h>
#include <stdio.h>

#define POLL_NS (10 * MILLISECOND)

static const char *const health_names[] = {[SERVER_UP] = "up",
                                           [SERVER_EJECTED] = "ejected",
                                           [SERVER_UNHEALTHY] = "unhealthy",
                                           [SERVER_ABSENT] = "absent"};

static void describe_server(struct text *page, struct slice address, struct server_status status)
{
    static const char *const drains[] = {
        [DRAIN_NONE] = "null", [DRAIN_BY_ADMIN] = "\"admin\"", [DRAIN_BY_FILE] = "\"file\""};
    const char *health = health_names[status.health];
    const char *state = !status.drain ? health : status.in_flight > 0 ? "draining" : "drained";
    text_add(page, SLICE("{\"address\": "));
    text_add_json(page, address);
    text_format(page, ", \"state\": \"%s\", \"health\": \"%s\", \"drain\": %s, \"in_flight\": %ld}",
                state, health, drains[status.drain], status.in_flight);
}

static void describe_upstream(struct text *page, struct upstream *upstream)
{
    const struct server_snapshot *snapshot = server_set_view(&upstream->server_set)->snapshot;
    text_add(page, SLICE("{\"name\": "));
    text_add_json(page, slice_of(upstream->config->name));
    text_add(page, SLICE(", \"servers\": ["));
    for (size_t i = 0; i < snapshot->count; i++) {
        const struct upstream_server *server = snapshot->servers[i];
        text_add(page, i > 0 ? SLICE(",\n    ") : SLICE("\n    "));
        describe_server(page, slice_of(server->name.text), server_handle_status(server->handle));
    }
    text_add(page, SLICE("]}"));
}

/* It counts as a request of the generation, which keeps the upstreams alive at the safepoints. */
int admin_show_upstreams(const struct admin_call *call)
{
    const struct generation *generation = reloader_current(call->reloader);
    if (!generation)
        return admin_say(call->exchange, 503, SLICE("weft is shutting down.\n"));
    TEXT(page);
    text_add(&page, SLICE("{\"upstreams\": ["));
    site_count_request(&generation->site, 1);
    for (size_t i = 0; i < generation->config->upstreams.count; i++) {
        text_add(&page, i > 0 ? SLICE(",\n  ") : SLICE("\n  "));
        describe_upstream(&page, generation->upstreams[i]);
        IGNORE(fiber_safepoint());
    }
    site_count_request(&generation->site, -1);
    text_add(&page, SLICE("\n]}\n"));
    return admin_send_json(call->exchange, &page);
}

/* A drain or a resumption. */
struct change {
    struct exchange *exchange;
    struct slice upstream, address;
    struct server_handle *handle;
    bool waits;
    uint64_t began_ns, wait_ns;
};

static void change_release(struct change *change)
{
    if (change->handle)
        server_handle_release(change->handle);
}

__attribute__((format(printf, 3, 4))) static int refuse(const struct change *change,
                                                        unsigned status, const char *format, ...)
{
    char words[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(words, sizeof words, format, arguments);
    va_end(arguments);
    return admin_say(change->exchange, status, slice_of(words));
}

static int confirm(const struct change *change, struct server_status status)
{
    TEXT(page);
    describe_server(&page, change->address, status);
    text_add(&page, SLICE("\n"));
    return admin_send_json(change->exchange, &page);
}

/* A mistyped parameter must not pass for a wait that has ended. */
static int read_wait(struct change *change, struct problem *problem)
{
    struct slice query = change->exchange->request.target;
    slice_split(&query, '?');
    change->waits = query.size > 0;
    if (!change->waits)
        return 0;
    if (!slice_equals(slice_split(&query, '='), SLICE("wait")) || query.size == 0)
        return problem_set(problem, -EINVAL, "the only parameter is wait, as in ?wait=60s");
    return duration_parse(query, &change->wait_ns, problem);
}

static void find_server(struct change *change, struct slice name)
{
    const struct slice middle = SLICE("/servers/");
    const char *found = memmem(name.data, name.size, middle.data, middle.size);
    if (!found)
        return;
    change->upstream = slice_first(name, (size_t)(found - name.data));
    change->address = slice_after(name, change->upstream.size + middle.size);
    change->handle = server_handle_find(change->upstream, change->address);
}

static int make_change(const struct admin_call *call, int (*make)(const struct change *change))
{
    AT_EXIT(change_release) struct change change = {call->exchange, .began_ns = fiber_now()};
    struct problem problem;
    if (read_wait(&change, &problem) < 0)
        return refuse(&change, 400, "Nothing has changed: %s\n", problem.text);
    find_server(&change, call->name);
    if (!change.handle)
        return refuse(&change, 404,
                      "There is no such server. The path is /upstreams/NAME/servers/ADDRESS/..., "
                      "with a name and an address as GET /upstreams has them.\n");
    return make(&change);
}

static void announce(const struct change *change, const char *event)
{
    log_info("upstream %.*s, server %.*s: %s", SLICE_FORMAT(change->upstream),
             SLICE_FORMAT(change->address), event);
}

static bool is_overdue(const struct change *change)
{
    return clock_between(change->began_ns, fiber_now()) >= change->wait_ns;
}

static int drain(const struct change *change)
{
    server_handle_drain(change->handle);
    announce(change, "draining");
    /* A request leases its server in the turn in which it chooses, so now every one is counted. */
    workers_quiesce();
    idle_reaper_sweep();
    struct server_status status = server_handle_status(change->handle);
    if (!change->waits)
        return confirm(change, status);
    while (status.drain && status.in_flight > 0 && !is_overdue(change)) {
        TRY(fiber_sleep_until(fiber_after(POLL_NS)));
        status = server_handle_status(change->handle);
    }
    if (!status.drain)
        return refuse(change, 409, "The server was resumed during the wait.\n");
    if (status.in_flight > 0)
        return refuse(change, 504, "The server still has %ld in flight, and goes on draining.\n",
                      status.in_flight);
    idle_reaper_sweep();
    return confirm(change, status);
}

/* A check from before the resumption may have been answered by the process that was replaced. */
static bool is_back(const struct change *change, struct server_status status)
{
    return status.health == SERVER_UP && status.passed_ns >= change->began_ns;
}

static int resume(const struct change *change)
{
    if (server_handle_status(change->handle).drain == DRAIN_BY_FILE)
        return refuse(change, 409,
                      "Nothing has changed: the file has drain: true for the server.\n");
    server_handle_resume(change->handle);
    announce(change, "resumed");
    struct server_status status = server_handle_status(change->handle);
    if (!change->waits)
        return confirm(change, status);
    while (!status.drain && !is_back(change, status) && !is_overdue(change)) {
        TRY(fiber_sleep_until(fiber_after(POLL_NS)));
        status = server_handle_status(change->handle);
    }
    if (status.drain)
        return refuse(change, 409, "The server was drained during the wait.\n");
    if (!is_back(change, status))
        return refuse(change, 504, "The server is resumed, but is %s.\n",
                      status.health == SERVER_UP ? "yet to pass a health check"
                                                 : health_names[status.health]);
    return confirm(change, status);
}

int admin_drain_server(const struct admin_call *call)
{
    return make_change(call, drain);
}

int admin_resume_server(const struct admin_call *call)
{
    return make_change(call, resume);
}
