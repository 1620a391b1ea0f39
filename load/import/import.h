/* Makes a workload of what a browser recorded. Nothing is sent, and no file is read. */
#pragma once

#include "load/import/steps.h"

enum import_format { IMPORT_CURL, IMPORT_HAR };

/* Adds the YAML to `workload`. `notes` gets lines of ASCII on what was left out and on the
 * variables to set; the YAML starts with the same lines, as comments. Returns 0, or -EINVAL with
 * the place and the reason in `problem`. */
MUST_CHECK int import_workload(enum import_format format, struct slice bytes,
                               struct host_list included, struct text *workload, struct text *notes,
                               struct problem *problem);
