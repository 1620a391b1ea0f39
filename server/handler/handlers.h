/* The functions that make this folder's handlers. */
#pragma once

#include "server/request/handler.h"

const struct handler *redirect_handler(struct route_builder *builder);
const struct handler *respond_handler(struct route_builder *builder);
const struct handler *unmatched_handler(struct route_builder *builder);
