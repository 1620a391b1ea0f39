/* Compressing responses on their way to the client. */
#pragma once

#include "server/request/filter.h"

const struct filter *compress_filter(struct route_builder *builder);
