/* The admin port's routes that list the upstreams' servers, and take one out of use and back. */
#pragma once

#include "server/admin/call.h"

MUST_CHECK int admin_show_upstreams(const struct admin_call *call);

/* The call's name is UPSTREAM/servers/ADDRESS. */
MUST_CHECK int admin_drain_server(const struct admin_call *call);
MUST_CHECK int admin_resume_server(const struct admin_call *call);
