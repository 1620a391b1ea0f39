/* The handler that passes a request to an upstream, and relays the response. */
#pragma once

#include "server/request/handler.h"

const struct handler *proxy_handler(struct route_builder *builder);
