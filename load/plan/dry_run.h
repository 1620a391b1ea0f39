#pragma once

#include "load/model/workload.h"

/* Prints this shard's first requests on standard output, in the form of HTTP/1.1. As nothing is
 * answered, a capture stands as {{name}} and no op repeats. */
void dry_run(const struct workload *workload, uint64_t count);
