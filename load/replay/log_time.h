/* The times in access logs. strptime and timegm would cost more than all the rest of a line. */
#pragma once

#include "base/slice.h"

/* Takes 31/Jan/2030:12:00:00 +0100 or 2030-01-31T12:00:00+01:00 from the front of `rest`. Each may
 * have a fraction of a second, and is in UTC if it has no zone. The time counts from 1970. */
MUST_CHECK bool log_time_take(struct slice *rest, uint64_t *time_ns, bool *has_only_seconds);
