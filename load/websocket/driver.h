/* The driver of WebSocket ops. Its scripts and requests are in script.h, and its targets are those
 * of HTTP. */
#pragma once

#include "load/model/driver.h"

extern const struct driver websocket_driver;
