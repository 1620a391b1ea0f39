/* Serving static files. */
#pragma once

#include "sched/supervisor.h"
#include "server/request/filter.h"
#include "server/request/handler.h"

const struct handler *files_handler(struct route_builder *builder);

/* For `files` beside `proxy`: answers with the file if there is one. */
const struct filter *files_first_filter(struct route_builder *builder);

/* Before the first request. The fibers that empty the workers' caches will run under `supervisor`,
 * which must outlast all requests. Without this call nothing is cached. */
void file_cache_start(struct supervisor *supervisor);
