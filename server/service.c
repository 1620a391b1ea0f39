#include "server/service.h"

#include "base/log.h"
#include "net/inheritance.h"
#include "sched/inspect/dump.h"
#include "sched/io.h"
#include "sched/runtime.h"
#include "server/lifecycle/binary_upgrade.h"
#include "server/lifecycle/file_watch.h"
#include "server/lifecycle/systemd.h"
#include "server/log/access_log.h"

const int service_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGQUIT, 0};

static void dump_fibers(void)
{
    TEXT(dump);
    int result = dump_scheduler(&dump);
    if (result == 0)
        log_text(text_slice(&dump));
    else
        log_warning("cannot dump the fibers: %s", error_text(result));
}

/* The signals that mean the same while it serves and while it stops. */
static void handle_common_signal(struct service *service, int number)
{
    struct generation *current = reloader_current(&service->reloader);
    if (number == SIGUSR1 && current && current->log)
        access_log_reopen(current->log);
    if (number == SIGQUIT)
        dump_fibers();
}

/* No change may open or close a socket meanwhile. */
static bool upgrade_binary(struct reloader *reloader)
{
    log_info("handing over to a new binary");
    reloader_close(reloader);
    reloader->closed = reloader->shared.handed_over =
        binary_upgrade_run(&reloader->components) == 0;
    return reloader->closed;
}

/* Returns the signal that ends the serving. */
static int handle_signals(struct service *service)
{
    SCOPE(serving, SCOPE_SUPERVISE, NEVER);
    TRY(scope_spawn(&serving, "watch", file_watch_run, &service->reloader, NULL));
    for (;;) {
        int number = signals_wait(&service->signals, NEVER);
        if (number < 0 || number == SIGINT || number == SIGTERM ||
            (number == SIGUSR2 && upgrade_binary(&service->reloader)))
            return number;
        DIAGNOSTICS(diagnostics);
        if (number == SIGHUP)
            IGNORE(reloader_reload(&service->reloader, &diagnostics));
        handle_common_signal(service, number);
    }
}

/* A second request to stop ends the delay and the draining. */
static int await_second_signal(void *argument)
{
    struct service *service = argument;
    int number;
    while ((number = signals_wait(&service->signals, NEVER)) != SIGINT && number != SIGTERM) {
        TRY(number);
        handle_common_signal(service, number);
    }
    log_info("cancelling what is left, on SIG%s", sigabbrev_np(number));
    service->reloader.shared.drain_ns = 0;
    return 0;
}

/* After a binary upgrade the admin port is the new process's at once. Otherwise it stays to the
 * end. */
static void stop(struct service *service, int number)
{
    struct reloader *reloader = &service->reloader;
    struct component *admin = service->admin.listener ? &service->admin.listener->component : NULL;
    reloader_close(reloader);
    if (reloader->shared.handed_over && admin)
        component_dispose(admin);
    reloader->ready = false;
    if (!reloader->shared.handed_over)
        systemd_notify("STOPPING=1");

    SCOPE(stopping, SCOPE_SUPERVISE, NEVER);
    {
        SCOPE(delay, SCOPE_RACE, NEVER);
        if (number == SIGTERM &&
            scope_spawn(&delay, "signals", await_second_signal, service, NULL) == 0)
            IGNORE(fiber_sleep_until(
                fiber_after(reloader_current(reloader)->config->shutdown.delay_ns)));
    }
    IGNORE(scope_spawn(&stopping, "signals", await_second_signal, service, NULL));
    reloader_stop(reloader);
    reloader->shared.drain_ns = MIN(reloader->shared.drain_ns, SECOND);
    if (!reloader->shared.handed_over && admin)
        component_dispose(admin);
}

static int serve(struct service *service, struct supervisor *components)
{
    struct reloader *reloader = &service->reloader;
    int result = reloader_start(reloader, components, &service->plan);
    reloader->ready = result == 0;
    if (service->admin.listener) {
        struct component *admin = &service->admin.listener->component;
        component_start(admin, &reloader->components);
        IGNORE(component_await(admin, COMPONENT_SETTLED));
    }
    TRY(result);
    log_info("version %s is ready, with %u worker%s", WEFT_VERSION, runtime_workers(),
             runtime_workers() == 1 ? "" : "s");
    systemd_notify("READY=1");
    inheritance_confirm();
    return handle_signals(service);
}

int service_run(void *argument)
{
    struct service *service = argument;
    service->has_run = true;
    struct metric *build_info = METRIC_OPEN(METRIC_BUILD_INFO, WEFT_VERSION, io_backend());
    metric_set(build_info, 1);

    SUPERVISOR(components);
    int number = serve(service, &components);
    if (number < 0)
        log_error("cannot go on: %s", error_text(number));
    else
        log_info("stopping on SIG%s", sigabbrev_np(number));
    stop(service, number);
    metric_close(build_info);
    return MIN(number, 0);
}
