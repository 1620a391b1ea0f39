/* Continues or starts a trace for each request, and decides at the end whether to keep it. */
#pragma once

#include "server/request/filter.h"

const struct filter *trace_filter(struct route_builder *builder);
