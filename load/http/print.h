/* Shows a request as HTTP/1.1 would send it, for --dry-run. */
#pragma once

#include "load/model/workload.h"

/* The driver's `print`; see load/model/driver.h. */
void http_request_print(const struct op *op, const void *request, const struct workload *workload);
