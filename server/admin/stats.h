/* The admin port's /stats: the few metrics that the live page shows, as JSON. Unlike the text of
 * /metrics it has the fine buckets of the histograms, and leaves out counters that are zero. */
#pragma once

#include "server/admin/call.h"

MUST_CHECK int admin_show_stats(const struct admin_call *call);
