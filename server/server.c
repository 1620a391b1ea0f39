/* A server's process, from binding its ports to the signal that ends it. */
#include "server/server.h"

#include "base/exit.h"
#include "base/log.h"
#include "base/memory.h"
#include "sched/io.h"
#include "sched/runtime.h"
#include "sched/signals.h"
#include "server/admin.h"
#include "server/cap.h"
#include "server/generation.h"

#include <stdio.h>

#define SWEEP_PERIOD_NS (500 * MILLISECOND)

struct server {
    struct generation *generation;
    struct listener *listeners;
    size_t listener_count;
    struct semaphore *cap; /* on the connections of those listeners, or NULL */
    struct admin admin;    /* it has no socket if it is off */
    struct signals signals;
};

/* Two servers on one machine should not need an admin address each to start. */
static int bind_admin(struct server *server, struct problem *problem)
{
    const struct admin_config *config = &server->generation->config->admin;
    if (!config->address.enabled)
        return 0;
    admin_init(&server->admin, &config->address.location);
    int result = listener_bind(&server->admin.listener, problem);
    if (result == 0 || config->given)
        return result;
    log_warning("%s; going on with no admin port (choose one with --admin)", problem->text);
    listener_unbind(&server->admin.listener);
    return 0;
}

static int bind_listeners(struct server *server, struct problem *problem)
{
    struct generation *generation = server->generation;
    server->cap = cap_create(generation->config->max_connections);
    server->listener_count = generation->config->listeners.count;
    server->listeners = must(calloc(server->listener_count, sizeof *server->listeners));
    for (size_t i = 0; i < server->listener_count; i++) {
        server->listeners[i] = (struct listener){.config = &generation->config->listeners.items[i],
                                                 .index = i,
                                                 .generation = generation,
                                                 .shared_cap = server->cap,
                                                 .tls = generation->listener_tls[i]};
        TRY(listener_bind(&server->listeners[i], problem));
    }
    return bind_admin(server, problem);
}

static void unbind_listeners(struct server *server)
{
    for (size_t i = 0; i < server->listener_count; i++)
        listener_unbind(&server->listeners[i]);
    listener_unbind(&server->admin.listener);
    free(server->listeners);
    cap_destroy(server->cap);
}

static int sweep_pools(void *argument)
{
    struct generation *generation = argument;
    while (fiber_sleep_until(fiber_after(SWEEP_PERIOD_NS)) == 0)
        for (size_t i = 0; i < generation->config->upstreams.count; i++)
            upstream_expire_idle(&generation->upstreams[i]);
    return 0;
}

static void announce(const struct listener *listener, const char *words, const char *path)
{
    const char *scheme = listener->tls ? "https" : "http";
    struct location_text address = location_format(&listener->bound);
    if (listener->bound.kind == HOST_UNIX)
        log_info("%s %s, as %s://localhost%s", words, address.text, scheme, path);
    else
        log_info("%s %s://%s%s", words, scheme, address.text, path);
}

static int start_listeners(struct server *server, struct scope *scope)
{
    for (size_t i = 0; i < server->listener_count; i++) {
        struct listener *listener = &server->listeners[i];
        TRY(scope_spawn(scope, "listener", listener_run, listener, NULL));
        announce(listener, "listening on", "");
    }
    if (server->admin.listener.socket_count > 0) {
        TRY(scope_spawn(scope, "admin", listener_run, &server->admin.listener, NULL));
        announce(&server->admin.listener, "metrics at", "/metrics");
    }
    return 0;
}

static int serve_until_signal(struct server *server)
{
    SUPERVISOR(upkeep);
    generation_start(server->generation, &upkeep);
    for (unsigned worker = 0;
         worker < runtime_workers() && server->generation->config->upstreams.count > 0; worker++)
        TRY(supervisor_spawn(&upkeep, "sweep", sweep_pools, server->generation, worker,
                             PLACEMENT_PINNED));

    SCOPE(listeners, SCOPE_FAIL_FAST, NEVER);
    TRY(start_listeners(server, &listeners));
    log_info("version %s is ready, with %u worker%s", WEFT_VERSION, runtime_workers(),
             runtime_workers() == 1 ? "" : "s");

    int number = signals_wait(&server->signals, NEVER);
    if (number < 0)
        return listeners.result < 0 ? listeners.result : number;
    log_info("stopping on SIG%s", sigabbrev_np(number));
    scope_cancel(&listeners, CANCEL_SHUTDOWN);
    return 0;
}

static int server_main(void *argument)
{
    struct server *server = argument;
    struct metric *build_info = METRIC_OPEN(METRIC_BUILD_INFO, WEFT_VERSION, io_backend());
    metric_set(build_info, 1);

    int result = serve_until_signal(server);
    if (result < 0)
        log_error("cannot go on: %s", error_text(result));

    generation_stop(server->generation);
    metric_close(build_info);
    return result;
}

static int run_bound(struct server *server)
{
    int result = signals_open(&server->signals, (const int[]){SIGINT, SIGTERM, 0});
    if (result < 0) {
        log_error("cannot receive signals: %s", error_text(result));
        return result;
    }
    result = runtime_run(&(struct runtime_options){.workers = server->generation->config->workers},
                         server_main, server);
    signals_close(&server->signals);
    return result;
}

static int serve(struct server_config *(*configure)(const struct arguments *, struct mistakes *),
                 const struct arguments *arguments)
{
    MISTAKES(mistakes);
    struct server server = {.generation =
                                generation_prepare(configure(arguments, &mistakes), &mistakes)};
    if (!server.generation) {
        mistakes_print(&mistakes);
        return EXIT_STATUS_USAGE;
    }

    struct problem problem;
    int result = bind_listeners(&server, &problem);
    if (result < 0)
        log_error("%s", problem.text);
    else
        result = run_bound(&server);
    unbind_listeners(&server);
    generation_free(server.generation);
    return result < 0 ? EXIT_STATUS_FAILED : EXIT_STATUS_OK;
}

int command_serve(const struct arguments *arguments)
{
    return serve(server_config_for_serve, arguments);
}

int command_proxy(const struct arguments *arguments)
{
    return serve(server_config_for_proxy, arguments);
}

int command_origin(const struct arguments *arguments)
{
    return serve(server_config_for_origin, arguments);
}

int command_check(const struct arguments *arguments)
{
    MISTAKES(mistakes);
    const char *path = arguments->operands.items[0];
    struct generation *generation =
        generation_prepare(server_config_load(path, &mistakes), &mistakes);
    if (!generation) {
        mistakes_print(&mistakes);
        return EXIT_STATUS_USAGE;
    }
    printf("%s is a valid configuration\n", path);
    generation_free(generation);
    return EXIT_STATUS_OK;
}
