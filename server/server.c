/* A server's process, up to the start of its workers. */
#include "server/server.h"

#include "base/exit.h"
#include "base/log.h"
#include "config/server/commands.h"
#include "net/inheritance.h"
#include "sched/runtime.h"
#include "server/explain/explain.h"
#include "server/lifecycle/preflight.h"
#include "server/lifecycle/privileges.h"
#include "server/listener/connection_limit.h"
#include "server/request/tunnel.h"
#include "server/service.h"

#include <stdio.h>

/* Two servers on one machine should not need an admin address each to start. */
static bool bind_admin(struct service *service, struct diagnostics *diagnostics)
{
    const struct admin_config *config = &service->plan.next->config->admin;
    if (!config->address.enabled)
        return true;
    struct problem problem;
    admin_init(&service->admin, &config->address.location, &service->reloader);
    if (listener_bind(service->admin.listener, NULL, &problem) == 0)
        return true;
    component_discard(&service->admin.listener->component);
    service->admin.listener = NULL;
    if (config->given)
        diagnostics_error(diagnostics, POSITION_OF(config, address), "%s", problem.text);
    else
        log_warning("%s; going on with no admin port (choose one with --admin)", problem.text);
    return !config->given;
}

static int run_workers(struct service *service, const struct server_config *config)
{
    int result = signals_open(&service->signals, service_signals);
    if (result < 0) {
        log_error("cannot receive signals: %s", error_text(result));
        return result;
    }
    result = runtime_run(&(struct runtime_options){.workers = config->workers, .io = &config->io},
                         service_run, service);
    signals_close(&service->signals);
    return result;
}

static int open_and_run(struct service *service, struct diagnostics *diagnostics)
{
    const struct server_config *config = service->plan.next->config;
    service->reloader.shared.limit = connection_limit_create(config->max_connections);
    service->reloader.shared.workers = config->workers;
    tunnel_open_gauge();
    inheritance_open();
    bool is_open = reload_plan_open(&service->plan, &service->reloader.shared) &&
                   bind_admin(service, diagnostics) && privileges_drop(config, diagnostics);
    inheritance_close();
    int result = is_open ? run_workers(service, config) : -EINVAL;
    connection_limit_destroy(service->reloader.shared.limit);
    return result < 0 ? EXIT_STATUS_FAILED : EXIT_STATUS_OK;
}

/* A signal that comes during the start waits for it, and a log that cannot be written is an error
 * like any other. */
static void set_up_signals(void)
{
    signals_block(service_signals);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

/* Takes over `config`, which may be NULL. */
static bool prepare(struct reload_plan *plan, struct server_config *config)
{
    bool is_good = config && reload_plan_prepare(plan, config);
    server_config_free(config);
    return is_good;
}

static int serve(configurer *configure, const struct arguments *arguments)
{
    DIAGNOSTICS(diagnostics);
    struct service service = {.reloader = {.configure = configure, .arguments = arguments},
                              .plan.diagnostics = &diagnostics};
    int status = EXIT_STATUS_USAGE;
    if (prepare(&service.plan, reloader_read_config(&service.reloader, &diagnostics))) {
        diagnostics_print(&diagnostics);
        diagnostics_release(&diagnostics);
        set_up_signals();
        status = open_and_run(&service, &diagnostics);
    }
    diagnostics_print(&diagnostics);
    if (!service.has_run && service.admin.listener)
        component_discard(&service.admin.listener->component);
    if (!service.has_run)
        reload_plan_discard(&service.plan);
    file_set_release(&service.reloader.included);
    return status;
}

/* At the start, and at each reload. */
static struct server_config *read_file(const struct arguments *arguments,
                                       struct diagnostics *diagnostics)
{
    struct server_config *config = server_config_for_serve(arguments, diagnostics);
    if (config)
        preflight_check_headers(config, diagnostics);
    return config;
}

int command_serve(const struct arguments *arguments)
{
    return serve(read_file, arguments);
}

int command_proxy(const struct arguments *arguments)
{
    return serve(server_config_for_proxy, arguments);
}

int command_files(const struct arguments *arguments)
{
    return serve(server_config_for_files, arguments);
}

int command_origin(const struct arguments *arguments)
{
    return serve(server_config_for_origin, arguments);
}

int command_check(const struct arguments *arguments)
{
    DIAGNOSTICS(diagnostics);
    const char *path = arguments->operands.items[0];
    struct reload_plan plan = {.diagnostics = &diagnostics};
    struct server_config *config = server_config_load(path, &diagnostics);
    if (config) {
        preflight_check_headers(config, &diagnostics);
        preflight_check_machine(config, &diagnostics);
    }
    bool is_good = prepare(&plan, config);
    diagnostics_print(&diagnostics);
    int status = is_good ? EXIT_STATUS_OK : EXIT_STATUS_USAGE;
    if (diagnostics.warning_count > 0 && flag_given(arguments, "strict"))
        status = EXIT_STATUS_USAGE;
    else if (is_good && flag_given(arguments, "explain"))
        status = explain_request(plan.next, arguments);
    else if (is_good)
        printf("%s is a valid configuration\n", path);
    reload_plan_discard(&plan);
    return status;
}
