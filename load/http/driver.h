/* The driver of HTTP ops. Its scripts are `struct script`, its requests `struct http_request`, and
 * its targets `struct http_target`. */
#pragma once

#include "load/model/driver.h"

extern const struct driver http_driver;
