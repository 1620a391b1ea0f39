/* Writes an arranged recording as a workload. */
#pragma once

#include "load/import/recording.h"

void workload_yaml_write(struct text *into, const struct recording *recording);
