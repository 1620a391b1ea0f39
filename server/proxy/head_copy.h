/* Deep copies, for a message that outlives the request in whose arena it began. Each call replaces
 * what its argument points to with a copy in `arena`, and returns 0 or -ENOMEM. */
#pragma once

#include "http/message.h"

MUST_CHECK int head_copy(struct http_head *head, struct arena *arena);
MUST_CHECK int head_copy_fields(struct http_fields *fields, struct arena *arena);
MUST_CHECK int head_copy_text(struct slice *text, struct arena *arena);
