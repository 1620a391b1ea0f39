#include "server/lifecycle/systemd.h"

#include "base/clock.h"
#include "base/log.h"
#include "net/address.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int send_to(const char *path, const char *message)
{
    struct address address;
    if (!address_from_path(&address, path))
        return -ENAMETOOLONG;
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path));
    if (*path == '@')
        address.local.sun_path[0] = '\0';
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return last_error();
    int result = sendto(fd, message, strlen(message), 0, &address.any, size) < 0 ? last_error() : 0;
    close(fd);
    return result;
}

void systemd_notify(const char *format, ...)
{
    const char *path = getenv("NOTIFY_SOCKET");
    if (!path || !*path)
        return;
    char message[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    int result = send_to(path, message);
    if (result < 0)
        log_warning("cannot reach the service manager at %s: %s", path, error_text(result));
}

void systemd_notify_reloading(void)
{
    systemd_notify("RELOADING=1\nMONOTONIC_USEC=%" PRIu64,
                   clock_read(CLOCK_MONOTONIC) / MICROSECOND);
}
