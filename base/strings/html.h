/* Escaping for HTML and XML. The result is safe between tags and in a quoted attribute. */
#pragma once

#include "base/arena.h"

/* Replaces `*value` by an escaped copy in `arena`, unless it has none of <>&"'. Returns 0 or
 * -ENOMEM. */
MUST_CHECK int html_escape(struct slice *value, struct arena *arena);
