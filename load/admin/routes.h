/* What the admin port of `weft load` answers, apart from how requests arrive. It may park. */
#pragma once

#include "http/admin/route.h"
#include "load/admin/controls.h"

void admin_reply_to(struct admin_reply *reply, const struct http_head *request, struct slice body,
                    const struct admin_access *access, struct phase_runner *runner);
