/* The driver of gRPC ops: unary calls, and those that the server answers with a stream. A call is
 * an HTTP request, so connections and resends are those of load/http. */
#pragma once

#include "load/model/driver.h"

extern const struct driver grpc_driver;
