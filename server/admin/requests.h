/* The admin routes that show and cancel requests in flight. Both park. */
#pragma once

#include "server/admin/call.h"

MUST_CHECK int admin_show_requests(const struct admin_call *call);
MUST_CHECK int admin_cancel_request(const struct admin_call *call);
