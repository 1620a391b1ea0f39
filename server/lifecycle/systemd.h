/* Tells a service manager how weft is doing, if one has asked through NOTIFY_SOCKET. */
#pragma once

#include "base/macros.h"

PRINTF_LIKE(1) void systemd_notify(const char *format, ...);
void systemd_notify_reloading(void);
