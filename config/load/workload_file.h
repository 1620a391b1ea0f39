/* What the program as a whole needs to know of workload files. */
#pragma once

#include "base/text.h"

/* Whether the file's keys are those of a workload, rather than a configuration. A pipe cannot be
 * read twice, and is taken for a configuration. */
bool file_is_workload(const char *path);

void workload_write_reference(struct text *page);
