/* The benchmark target: a handler whose cost and behaviour each request chooses for itself. */
#pragma once

#include "server/request/handler.h"

const struct handler *origin_handler(struct route_builder *builder);
