/* What the parts of a workload's schema share. */
#pragma once

#include "config/schema.h"
#include "config/workload.h"

extern const struct schema phase_schema, stop_schema, placed_text_schema;
