/* A result in format 1, which docs/load.md describes. */
#pragma once

#include "load/plan.h"
#include "load/result.h"

void result_write_json(struct text *into, const struct result *result, const struct plan *plan,
                       const struct load_options *options);
