/* Serving static files. */
#pragma once

#include "server/request/filter.h"
#include "server/request/handler.h"

const struct handler *files_handler(struct route_builder *builder);

/* For `files` beside `proxy`: answers with the file if there is one. */
const struct filter *files_first_filter(struct route_builder *builder);
