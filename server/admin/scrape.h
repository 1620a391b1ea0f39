/* The admin port's /metrics. */
#pragma once

#include "server/admin/admin.h"

MUST_CHECK int scrape_answer(const struct admin_call *call);
