#include "server/lifecycle/preflight.h"

#include "base/memory.h"
#include "server/request/forwarding.h"

#include <libgen.h>
#include <pwd.h>
#include <sys/stat.h>

/* For a file that weft would make. */
static void check_place(const char *path, const char *noun, struct position position,
                        struct diagnostics *diagnostics)
{
    char *copy = must(strdup(path));
    const char *folder = dirname(copy);
    struct stat status;
    if (stat(path, &status) == 0) {
        if (S_ISDIR(status.st_mode))
            diagnostics_warning(diagnostics, position, "%s cannot be %s, which is a folder", noun,
                                path);
    } else if (stat(folder, &status) == 0 ? !S_ISDIR(status.st_mode) : last_error() != -EACCES) {
        diagnostics_warning(diagnostics, position, "%s cannot be made: there is no folder %s", noun,
                            folder);
    }
    free(copy);
}

static void check_socket(const struct location *address, struct position position,
                         struct diagnostics *diagnostics)
{
    if (address->kind == HOST_UNIX)
        check_place(address->host, "the socket", position, diagnostics);
}

void preflight_check_machine(const struct server_config *config, struct diagnostics *diagnostics)
{
    const struct access_log_config *log = &config->access_log;
    if (log->to && log->to != access_log_stdout)
        check_place(log->to, "the access log", POSITION_OF(log, to), diagnostics);
    for (size_t i = 0; i < config->listeners.count; i++) {
        const struct listener_config *listener = &config->listeners.items[i];
        check_socket(&listener->address, POSITION_OF(listener, address), diagnostics);
    }
    if (config->admin.address.enabled)
        check_socket(&config->admin.address.location, POSITION_OF(&config->admin, address),
                     diagnostics);
    if (config->user && !getpwnam(config->user))
        diagnostics_warning(diagnostics, POSITION_OF(config, user), "there is no user %s",
                            config->user);
}

static void check_header(const char *name, struct position position,
                         struct diagnostics *diagnostics)
{
    if (name && forwarding_needs_trust(slice_of(name)))
        diagnostics_warning(
            diagnostics, position,
            "no route ever sees %s: it is dropped unless the peer is in trusted_proxies", name);
}

void preflight_check_headers(const struct server_config *config, struct diagnostics *diagnostics)
{
    for (size_t i = 0; config->trusted_proxies.count == 0 && i < config->routes.count; i++) {
        const struct route_config *route = &config->routes.items[i];
        for (size_t j = 0; j < route->match.headers.count; j++) {
            const struct named_condition *header = &route->match.headers.items[j];
            check_header(header->name, header->section.position, diagnostics);
        }
        const struct rate_header_config *key = &route->rate_limit.header;
        check_header(key->name, POSITION_OF(key, name), diagnostics);
    }
}
