/* DELETE /cache: removes stored responses by URL, by prefix or by tag. */
#pragma once

#include "server/admin/call.h"

MUST_CHECK int admin_purge_cache(const struct admin_call *call);
