/* What the parts of a workload's schema share. */
#pragma once

#include "config/load/workload.h"
#include "config/yaml/schema.h"

extern const struct schema phase_schema, stop_schema, placed_text_schema;
