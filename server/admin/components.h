/* The admin routes that show and change the components. */
#pragma once

#include "server/admin/call.h"

MUST_CHECK int admin_show_components(const struct admin_call *call);
MUST_CHECK int admin_restart_component(const struct admin_call *call);
MUST_CHECK int admin_reload(const struct admin_call *call);
