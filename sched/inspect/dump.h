/* The scheduler as text, for people: workers and their queues, strands, and the tree of scopes in
 * each with what its fibers wait for. It holds only names from the source, and numbers. */
#pragma once

#include "base/text.h"

/* Parks, as inspect_run does, and fails as it does. */
MUST_CHECK int dump_scheduler(struct text *text);
