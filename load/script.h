/* What makes one op's requests differ, and judges their responses: templates, conditions, `verify`
 * and captures. All of it is compiled once, and only read while a run lasts. Nothing here parks. */
#pragma once

#include "load/stanza.h"

enum script_condition { SCRIPT_IF, SCRIPT_WHILE, SCRIPT_UNTIL };

/* Where the op has none, `if` and a poll's `until` hold, and `while` does not. */
bool script_holds(const struct script *script, enum script_condition condition,
                  const struct stanza *stanza);

/* The request points only into `arena` and the workload. Its fields may be added to, and it must
 * last until its response is inspected. Returns 0; -ENODATA if a capture is missing; -EINVAL, with
 * a static `*detail`, if a value cannot go where it should; or -ENOMEM. */
MUST_CHECK int script_render(const struct script *script, struct stanza *stanza,
                             struct arena *arena, struct request *request, const char **detail);

bool script_needs_body(const struct script *script);

enum inspection { INSPECTION_PASSED, INSPECTION_BAD_STATUS, INSPECTION_UNVERIFIED };

/* Verifies a response, and takes its captures and cookies. A status of 400 or more that `verify`
 * does not allow is a bad one. `*detail` says what was not verified, and lasts as long as the
 * workload. */
enum inspection script_inspect(const struct script *script, struct stanza *stanza,
                               const struct http_head *response, struct slice body,
                               const char **detail);
